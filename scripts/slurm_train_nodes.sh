#!/usr/bin/env bash
# Trains one run on several nodes with torchrun, and continues it after each requeue.
#   sbatch [SLURM OPTIONS] scripts/slurm_train_nodes.sh RUN [FLAGS OF train.py]
# Add --gpus-per-node=N for a rank on each GPU. Without GPUs, a node has NMMO_LAB_RANKS_PER_NODE ranks, or one.
#SBATCH --job-name=nmmo-nodes
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=8:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
# shellcheck source=scripts/slurm_common.sh
source "${NMMO_LAB_HOME:-$PWD}/scripts/slurm_common.sh" || exit 2

take_run_name "$@"
name_run "$RUN"
ranks=${NMMO_LAB_RANKS_PER_NODE:-${SLURM_GPUS_ON_NODE:-1}}
# A node's ranks share its threads.
export OMP_NUM_THREADS=$((OMP_NUM_THREADS > ranks ? OMP_NUM_THREADS / ranks : 1))
leader=${NMMO_LAB_LEADER:-$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)}

# Left alone, torchrun kills its ranks 30 seconds after a signal, and dies of SIGUSR1 without telling them.
# Slurm's time limit bounds the last save instead.
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=${TORCH_ELASTIC_SHUTDOWN_TIMEOUT:-3600}
export PET_SIGNALS_TO_HANDLE=SIGTERM,SIGINT,SIGHUP,SIGQUIT,SIGUSR1

# On a signal of its own, srun would kill its tasks at once. scancel reaches every node's ranks, which save together.
stop_work() {
  scancel --signal=TERM "$THIS_JOB"
}

# srun starts one torchrun on each node. The port follows from the job's id, so that jobs can share a node.
# shellcheck disable=SC2016 # Each node expands its own SLURM_NODEID.
supervise srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
  bash -c 'exec "$0" -m torch.distributed.run --node-rank "$SLURM_NODEID" "$@"' "$NMMO_LAB_PYTHON" \
  --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "$ranks" \
  --master-addr "$leader" --master-port $((20000 + SLURM_JOB_ID % 10000)) \
  -m -- nmmo_lab train "${@:2}" -n "$RUN" --train.data-dir "$NMMO_LAB_RUNS"
