#!/usr/bin/env bash
# Trains one run on CPUs, and continues it after each requeue.
#   sbatch [SLURM OPTIONS] scripts/slurm_train_cpu.sh RUN [FLAGS OF train.py]
#SBATCH --job-name=nmmo-train
#SBATCH --cpus-per-task=8
#SBATCH --time=8:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
# shellcheck source=scripts/slurm_common.sh
source "${NMMO_LAB_HOME:-$PWD}/scripts/slurm_common.sh" || exit 2

take_run_name "$@"
train --train.device cpu "${@:2}"
