#!/usr/bin/env bash
# bash slurm/submit_grid.sh [--stage DATASET]... [--out DIR] [--set KEY=VALUE]...
# The paper's grid as dependent jobs. PREPARE_OPTIONS, GPU_OPTIONS and REPORT_OPTIONS hold options for sbatch.

source slurm/launch.sh || exit
"$RSTFORMER" study experiments/studies/paper.yaml --slurm "$@"
