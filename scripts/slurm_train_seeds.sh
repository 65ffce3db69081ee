#!/usr/bin/env bash
# Trains a run for each index of a job array, with the index as its seed: RUN_seed1, RUN_seed2 and so on.
#   sbatch [SLURM OPTIONS] scripts/slurm_train_seeds.sh RUN [FLAGS OF train.py]
# Add --gpus=1 to give each of them a GPU.
#SBATCH --job-name=nmmo-seeds
#SBATCH --array=1-3
#SBATCH --cpus-per-task=8
#SBATCH --time=8:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
# shellcheck source=scripts/slurm_common.sh
source "${NMMO_LAB_HOME:-$PWD}/scripts/slurm_common.sh" || exit 2

take_run_name "$@"
RUN=${RUN}_seed$SLURM_ARRAY_TASK_ID
train "${@:2}" --train.seed "$SLURM_ARRAY_TASK_ID"
