#!/usr/bin/env bash
# Lists your jobs, each with its run and how far that has got. Run it where you submit.
set -euo pipefail
python=${NMMO_LAB_PYTHON:-${NMMO_LAB_HOME:-$PWD}/.venv/bin/python}
command -v "$python" >/dev/null || python=python3

# Prints the status of the run that a job trains, given the job's id and folder. It fails if the job named no run.
describe_run() {
  local path
  cd "$2" 2>/dev/null || return
  path=$(cat "${NMMO_LAB_RUNS:-runs}/.slurm/$1.run" 2>/dev/null) || return
  "$python" -m nmmo_lab status "$path" 2>/dev/null || echo "${path##*/}  starting"
}

printf '%-14s %-11s %-11s %s\n' JOB STATE TIME RUN
squeue --me --noheader --format='%A|%i|%T|%M|%Z|%j' | while IFS='|' read -r id shown state time folder name; do
  run=$(describe_run "$id" "$folder") || run="($name)"
  printf '%-14s %-11s %-11s %s\n' "$shown" "$state" "$time" "$run"
done
