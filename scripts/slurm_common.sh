# shellcheck shell=bash
# What every job script shares: stopping in time, requeueing, and retrying after a crash.
#
# Each script asks Slurm for SIGUSR1 two minutes before its time limit. `supervise` then has the work save and exit, and
# puts the job back in the queue, where the same command continues it.
#
# Submit from nmmo-lab's folder, or set NMMO_LAB_HOME to it. docs/guide/clusters.md lists the other variables.

if [[ -z ${NMMO_LAB_PYTHON:-} ]]; then
  NMMO_LAB_PYTHON=${NMMO_LAB_HOME:-$PWD}/.venv/bin/python
  [[ -x $NMMO_LAB_PYTHON ]] || NMMO_LAB_PYTHON=python3
fi
NMMO_LAB_RUNS=${NMMO_LAB_RUNS:-runs}
MAX_RETRIES=${NMMO_LAB_RETRIES:-2}

# One task of an array has the same id as the whole array, by which Slurm would act on all of its tasks. So a task is
# named as ARRAY_INDEX.
THIS_JOB=$SLURM_JOB_ID
[[ -z ${SLURM_ARRAY_JOB_ID:-} ]] || THIS_JOB=${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}

# The files that a job keeps between its attempts have this path, with the suffixes .run, .error and .crashes.
JOB_FILES=$NMMO_LAB_RUNS/.slurm/$SLURM_JOB_ID
# nmmo-lab writes here the errors that a retry would not cure, such as a bad setting or running out of GPU memory.
export NMMO_LAB_ERROR_FILE=$JOB_FILES.error
mkdir -p "$NMMO_LAB_RUNS/.slurm"

export OMP_NUM_THREADS=${OMP_NUM_THREADS:-${SLURM_CPUS_PER_TASK:-1}}

# Tells slurm_jobs.sh which run this job trains.
name_run() {
  printf '%s\n' "$NMMO_LAB_RUNS/$1" >"$JOB_FILES.run"
}

# Puts this job back in the queue, for the reason that is given. It does not return.
requeue() {
  echo "Requeueing: $1."
  scontrol requeue "$THIS_JOB" && sleep 60 # Slurm ends this script during the sleep.
  exit 1
}

# Asks the process with the given id to save and exit. A script that starts its work through srun replaces this.
stop_work() {
  kill -TERM "$1" 2>/dev/null
}

# Runs a command, and requeues the job if the time limit is near or the command crashed.
# The command must save and exit on SIGTERM, and continue when it is run again.
supervise() {
  local warned='' ended='' status crashes
  rm -f "$NMMO_LAB_ERROR_FILE"
  "$@" &
  local work=$!
  # SIGUSR1 warns of the time limit. On SIGTERM the job was cancelled or preempted, and Slurm decides what follows.
  trap 'warned=1; stop_work "$work"' USR1
  trap 'ended=1; stop_work "$work"' TERM
  # A trap interrupts `wait`, so it is repeated until the work has gone. One more `wait` then gives the real status.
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

# Trains the run RUN under supervision, with the given flags of train.py.
train() {
  name_run "$RUN"
  supervise "$NMMO_LAB_PYTHON" -m nmmo_lab train "$@" -n "$RUN" --train.data-dir "$NMMO_LAB_RUNS"
}
