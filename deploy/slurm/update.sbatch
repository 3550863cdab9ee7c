#!/bin/bash
# sbatch deploy/slurm/update.sbatch project.toml
# This job only drives. With kind = "slurm" in [cluster], it submits its workers as jobs.
#SBATCH --job-name=dcolbm-update
#SBATCH --cpus-per-task=1
#SBATCH --mem=4G
#SBATCH --time=04:00:00
#SBATCH --requeue
exec dcolbm update "$1"
