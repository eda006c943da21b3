#!/usr/bin/env bash
# sbatch [--nodes=N --gpus-per-node=G ...] slurm/train.sh --config FILE [SETTING...]
#SBATCH --job-name=rstformer-train
#SBATCH --gpus-per-node=1 --cpus-per-gpu=4 --mem-per-cpu=8G --time=24:00:00
#SBATCH --signal=B:USR1@600 --requeue --open-mode=append

source slurm/launch.sh || exit
launch fit --config experiments/overlays/zero2.yaml "$@"
