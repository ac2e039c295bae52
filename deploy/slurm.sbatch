#!/usr/bin/env bash
# Runs one Tutti command on a Slurm allocation, with a worker on each node. From a folder that every node sees:
#
#     sbatch --nodes=3 --gpus-per-node=4 --time=4:00:00 slurm.sbatch run --train songs --estimate radio
#
# A job that is requeued goes on from its checkpoints, and one that nears its time limit requeues itself.
# A store has one coordinator, so jobs of one name take turns. Give a job on another store another --job-name.
#SBATCH --job-name=tutti
#SBATCH --dependency=singleton
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
#SBATCH --open-mode=append
set -u
join=$PWD/.tutti-join-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}
trap 'rm -f "$join"' EXIT

tutti coordinator --listen 0.0.0.0:0 --join-file "$join" -- "$@" &
coordinator=$!

# The workers go first, since only the coordinator can take their last checkpoints.
drain() {
  scancel --signal=TERM "$SLURM_JOB_ID"
  [ -z "${workers:-}" ] || wait "$workers"
  kill "$coordinator" 2>/dev/null
  wait "$coordinator"
  local status=$?
  # It had finished after all.
  [ "$status" = 75 ] || exit "$status"
}
trap 'drain; scontrol requeue "$SLURM_JOB_ID"; exit 75' USR1
trap 'drain; exit 75' TERM

until [ -e "$join" ] || ! kill -0 "$coordinator" 2>/dev/null; do sleep 0.2; done
if [ -e "$join" ]; then
  # With "auto", a broken driver or a build without CUDA would compute on the CPUs while it holds the GPUs.
  [ -z "${SLURM_GPUS_ON_NODE:-}" ] || export TUTTI_DEVICE=${TUTTI_DEVICE:-cuda}
  # In a variable, since another node may not see a new file at once.
  TUTTI_JOIN=$(cat "$join") srun --wait=0 --kill-on-bad-exit=0 --export=ALL tutti worker &
  workers=$!
  # With no worker left, the command would wait out the allocation.
  while kill -0 "$coordinator" 2>/dev/null && kill -0 "$workers" 2>/dev/null; do sleep 1; done
  kill -0 "$workers" 2>/dev/null || wait "$workers" || { drain; exit 1; }
fi
wait "$coordinator"
