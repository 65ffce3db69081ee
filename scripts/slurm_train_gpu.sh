#!/usr/bin/env bash
# Trains one run on one GPU, and continues it after each requeue.
#   sbatch [SLURM OPTIONS] scripts/slurm_train_gpu.sh RUN [FLAGS OF train.py]
#SBATCH --job-name=nmmo-train
#SBATCH --gpus=1
#SBATCH --cpus-per-task=8
#SBATCH --time=8:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
# shellcheck source=scripts/slurm_common.sh
source "${NMMO_LAB_HOME:-$PWD}/scripts/slurm_common.sh" || exit 2

take_run_name "$@"
train --train.device cuda "${@:2}"
