#!/usr/bin/env bash
# Runs a command in a network namespace that has only loopback: torchrun and Ray listen on every interface.
# Where no namespace can be made it runs the command as it is, and the tests that need one are skipped.
set -u
# shellcheck disable=SC2016 # for the inner shell
inside='ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$@"'
for flags in --net '--net --map-root-user'; do
  # shellcheck disable=SC2086 # the flags are separate words
  unshare $flags sh -c "$inside" sh true 2>/dev/null && exec unshare $flags sh -c "$inside" sh "$@"
done
exec "$@"
