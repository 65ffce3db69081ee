# shellcheck shell=bash
# What every job script shares: stopping in time, requeueing, and retrying a crash.
# Submit from nmmo-lab's folder, or set NMMO_LAB_HOME to it. docs/clusters.md lists the other variables.

if [[ -z ${NMMO_LAB_PYTHON:-} ]]; then
  NMMO_LAB_PYTHON=${NMMO_LAB_HOME:-$PWD}/.venv/bin/python
  [[ -x $NMMO_LAB_PYTHON ]] || NMMO_LAB_PYTHON=python3
fi
NMMO_LAB_RUNS=${NMMO_LAB_RUNS:-runs}
MAX_RETRIES=${NMMO_LAB_RETRIES:-2}
# One task of an array has the array's own id, by which Slurm would act on all of them.
THIS_JOB=$SLURM_JOB_ID
[[ -z ${SLURM_ARRAY_JOB_ID:-} ]] || THIS_JOB=${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}
JOB_FILES=$NMMO_LAB_RUNS/.slurm/$SLURM_JOB_ID
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-${SLURM_CPUS_PER_TASK:-1}}
# nmmo-lab writes its refusals here: a bad setting, or running out of GPU memory. Retrying would not help.
export NMMO_LAB_ERROR_FILE=$JOB_FILES.error
mkdir -p "$NMMO_LAB_RUNS/.slurm"

# Tells slurm_jobs.sh which run this job trains.
name_run() {
  printf '%s\n' "$NMMO_LAB_RUNS/$1" >"$JOB_FILES.run"
}

requeue() {
  echo "Requeueing: $1."
  scontrol requeue "$THIS_JOB" && sleep 60 # Slurm ends this script meanwhile
  exit 1
}

# Scripts that start their work through srun define this anew.
stop_work() {
  kill -TERM "$1" 2>/dev/null
}

# Runs a command that saves and exits on SIGTERM, and continues when it is run again.
supervise() {
  local warned='' ended='' status crashes
  rm -f "$NMMO_LAB_ERROR_FILE"
  "$@" &
  local work=$!
  trap 'warned=1; stop_work "$work"' USR1
  trap 'ended=1; stop_work "$work"' TERM # cancelled or preempted, and Slurm decides what follows
  # A trap interrupts `wait`, and a second `wait` gives the real status.
  while wait "$work"; status=$?; kill -0 "$work" 2>/dev/null; do :; done
  wait "$work"
  status=$?
  trap - USR1 TERM

  if ((status == 0)) || [[ -n $ended ]]; then
    return "$status"
  elif [[ -e $NMMO_LAB_ERROR_FILE ]] || ((status == 2)); then
    echo "Not retrying: the error above needs putting right."
    return 2
  elif [[ -n $warned ]]; then
    requeue "the time limit is near"
  fi
  echo "$status" >>"$JOB_FILES.crashes"
  crashes=$(wc -l <"$JOB_FILES.crashes")
  if ((crashes <= MAX_RETRIES)); then
    requeue "crash $crashes, with exit code $status"
  fi
  echo "Giving up after $crashes crashes."
  return "$status"
}

# Sets RUN to the first argument. A requeued job must find the same run, so it has to have a name.
take_run_name() {
  if [[ -z ${1:-} || $1 == -* ]]; then
    echo "error: The first argument should be the run's name, and the rest flags of train.py." >&2
    exit 2
  fi
  RUN=$1
}

train() {
  name_run "$RUN"
  supervise "$NMMO_LAB_PYTHON" -m nmmo_lab train "$@" -n "$RUN" --train.data-dir "$NMMO_LAB_RUNS"
}
