#!/usr/bin/env bash
# Lists your jobs, each with its run and how far that has got. Run it where you submit.
set -euo pipefail
python=${NMMO_LAB_PYTHON:-${NMMO_LAB_HOME:-$PWD}/.venv/bin/python}
command -v "$python" >/dev/null || python=python3

printf '%-14s %-11s %-11s %s\n' JOB STATE TIME RUN
squeue --me --noheader --format='%A|%i|%T|%M|%Z|%j' | while IFS='|' read -r id shown state time folder name; do
  run=$(cd "$folder" 2>/dev/null && path=$(cat "${NMMO_LAB_RUNS:-runs}/.slurm/$id.run" 2>/dev/null) &&
    { "$python" -m nmmo_lab status "$path" 2>/dev/null || echo "${path##*/}  starting"; }) || run="($name)"
  printf '%-14s %-11s %-11s %s\n' "$shown" "$state" "$time" "$run"
done
