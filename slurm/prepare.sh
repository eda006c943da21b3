#!/usr/bin/env bash
# sbatch [--array=0-N] slurm/prepare.sh --config experiments/NAME.yaml [SETTING...]
# Each task of the array parses its share of the documents.
#SBATCH --job-name=rstformer-prepare
#SBATCH --array=0-15 --cpus-per-task=4 --mem-per-cpu=4G --time=12:00:00

source slurm/launch.sh || exit
"$RSTFORMER" prepare "$@" --shard="$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))" --shards="$SLURM_ARRAY_TASK_COUNT"
