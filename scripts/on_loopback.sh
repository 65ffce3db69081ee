#!/usr/bin/env bash
# Runs a command in a network namespace that has only loopback, because torchrun and Ray listen on every interface.
#   scripts/on_loopback.sh COMMAND [ARGUMENT ...]
# Where no namespace can be made, it runs the command as it is, and the tests that need one are skipped.
set -u

# A new namespace has its loopback interface down. This brings it up, with a second address, and runs the command.
# shellcheck disable=SC2016 # The inner shell expands "$@".
inside='ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$@"'

# The first way needs root, and the second needs user namespaces. Each is tried with `true` before it is used.
for flags in --net '--net --map-root-user'; do
  # shellcheck disable=SC2086 # The flags are separate words.
  unshare $flags sh -c "$inside" sh true 2>/dev/null && exec unshare $flags sh -c "$inside" sh "$@"
done
exec "$@"
