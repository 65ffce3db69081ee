#!/usr/bin/env bash
# Installs Chromium and Slurm for the tests, where that takes no password: as root, with apt.
set -u
missing=()
command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null ||
  missing+=(chromium)
command -v slurmctld >/dev/null || missing+=(slurm-wlm munge)
command -v ip >/dev/null || missing+=(iproute2)
((${#missing[@]})) || exit 0

if ((EUID == 0)) && command -v apt-get >/dev/null; then
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq && apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null && exit 0
fi
echo "Some tests will be skipped. To run them, install: ${missing[*]}"
