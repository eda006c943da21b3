#!/usr/bin/env bash
# sbatch [--gpus-per-node=G ...] slurm/evaluate.sh [test|validate] --run_dir RUN [SETTING...]
#SBATCH --job-name=rstformer-evaluate
#SBATCH --gpus-per-node=1 --cpus-per-gpu=4 --mem-per-cpu=8G --time=12:00:00

source slurm/launch.sh || exit
[[ ${1:-} == test || ${1:-} == validate ]] || set -- test "$@"
launch "$@"
