#!/usr/bin/env bash
# Evaluates a folder of policies, and continues after each requeue.
#   sbatch [SLURM OPTIONS] scripts/slurm_evaluate.sh POLICY_DIR pve|pvp [FLAGS OF evaluate.py]
#SBATCH --job-name=nmmo-evaluate
#SBATCH --cpus-per-task=8
#SBATCH --time=8:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
# shellcheck source=scripts/slurm_common.sh
source "${NMMO_LAB_HOME:-$PWD}/scripts/slurm_common.sh" || exit 2

supervise "$NMMO_LAB_PYTHON" -m nmmo_lab evaluate "$@"
