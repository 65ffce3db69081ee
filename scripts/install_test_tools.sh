#!/usr/bin/env bash
# Installs the programs that some tests need: Chromium, Firefox, pdfLaTeX, Slurm and `ip`.
# It does so only where that takes no password, which is as root with apt. Elsewhere it says what is missing.
set -u

has() {
  command -v "$1" >/dev/null
}

missing=()
has chromium || has chromium-browser || has google-chrome || missing+=(chromium)
has firefox || has firefox-esr || missing+=(firefox-esr)
# The tables need booktabs, and this is the smallest package that has it. It brings pdflatex.
kpsewhich booktabs.sty >/dev/null 2>&1 && has pdflatex || missing+=(texlive-latex-recommended)
has slurmctld || missing+=(slurm-wlm munge)
has ip || missing+=(iproute2)
if ((${#missing[@]} == 0)); then
  exit 0
fi

if ((EUID == 0)) && has apt-get; then
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq && apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null && exit 0
fi
echo "Some tests will be skipped. To run them, install: ${missing[*]}"
