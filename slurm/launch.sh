# shellcheck shell=bash
# Sourced by the job scripts. `launch COMMAND [SETTING...]` runs one rstformer process per allocated GPU
# (or per task, without GPUs), and requeues the job if Slurm's time warning stopped it.

set -euo pipefail

RSTFORMER=${RSTFORMER:-.venv/bin/rstformer}
if ! command -v "$RSTFORMER" >/dev/null; then
  echo "$RSTFORMER not found: run 'make install-deepspeed' and submit from the checkout, or set RSTFORMER" >&2
  exit 2
fi

launch() {
  local devices=${SLURM_GPUS_ON_NODE:-${SLURM_NTASKS_PER_NODE:-1}} nodes=$SLURM_JOB_NUM_NODES
  if [[ ${SLURM_NTASKS_PER_NODE:-$devices} != "$devices" ]]; then
    echo "$SLURM_NTASKS_PER_NODE tasks per node for $devices GPUs: leave out --ntasks-per-node" >&2
    exit 2
  fi
  local cpus=$((SLURM_CPUS_ON_NODE / devices)) warned="" status=0
  unset SLURM_CPUS_PER_GPU  # srun takes either that or --cpus-per-task

  # Lightning checks its devices against these two.
  export SLURM_NTASKS_PER_NODE=$devices SLURM_NTASKS=$((devices * nodes))
  trap 'warned=1; scancel --signal=USR1 "$SLURM_JOB_ID" || true' USR1
  srun --ntasks="$SLURM_NTASKS" --ntasks-per-node="$devices" --cpus-per-task="$((cpus > 0 ? cpus : 1))" \
    --kill-on-bad-exit "$RSTFORMER" "$@" --trainer.devices="$devices" --trainer.num_nodes="$nodes" &
  local step=$!
  while kill -0 "$step" 2>/dev/null; do wait "$step" || true; done  # a trapped signal ends `wait` early
  wait "$step" || status=$?

  # The cap ends a job whose time limit is too short for any progress.
  if [[ -n $warned && $status != 0 ]] && ((${SLURM_RESTART_COUNT:-0} < ${MAX_REQUEUES:-30})); then
    echo "Stopped before the time limit; requeueing job $SLURM_JOB_ID" >&2
    scontrol requeue "$SLURM_JOB_ID"
  fi
  return "$status"
}
