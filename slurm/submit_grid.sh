#!/usr/bin/env bash
# bash slurm/submit_grid.sh [SETTING...]
# For each data set: prepare, then train and evaluate each variant. DATASETS and VARIANTS narrow the grid,
# and RUNS names the folder of runs. PREPARE_OPTIONS and GPU_OPTIONS hold sbatch options for the two kinds of job.
set -euo pipefail

read -ra prepare_options <<<"${PREPARE_OPTIONS:-}"
read -ra gpu_options <<<"${GPU_OPTIONS:-}"

submit() {
  local job
  job=$(sbatch --parsable --kill-on-invalid-dep=yes "$@") || exit
  echo "${job%%;*}"
}

for dataset in ${DATASETS:-multi_lexsum elife booksum}; do
  prepared=$(submit "${prepare_options[@]}" slurm/prepare.sh --config "experiments/$dataset.yaml" "$@")
  for variant in ${VARIANTS:-none typed untyped random ldd_only}; do
    run="${RUNS:-runs}/$dataset-$variant"
    trained=$(submit --dependency="afterok:$prepared" "${gpu_options[@]}" "slurm/train_${dataset//_/}.sh" \
      "$@" --model.discourse="$variant" --run_dir="$run")
    tested=$(submit --dependency="afterok:$trained" "${gpu_options[@]}" slurm/evaluate.sh --run_dir="$run")
    echo "$run: prepare $prepared, train $trained, evaluate $tested"
  done
done
