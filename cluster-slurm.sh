#!/usr/bin/env bash
# Runs a study in a Slurm job (docs/cluster.md). Activate the environment, and then for example:
#
#   sbatch --nodes=2 --gpus-per-node=1 cluster-slurm.sh sweep act3 --data ~/I-RAVEN
#
# Options of sbatch go before the script's name, and replace those below. The words after it are
# those of `platform`. Submit the same words again to resume.
#SBATCH --job-name=raven
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=4G
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -u

# If your site needs `module load`, put it here.

# Two minutes before the time limit, queue the job again. It goes on from its checkpoints.
MOST_RESTARTS=20
requeue() {
  if ((${SLURM_RESTART_COUNT:-0} < MOST_RESTARTS)); then
    echo "The time limit is near, so the job is queued again."
    scontrol requeue "$SLURM_JOB_ID"
  fi
}
trap requeue USR1
trap : TERM  # the study gets this signal too, and stops in good order

python -P -u -m raven_platform.cli.slurm "$@" &
study=$!
# A signal ends `wait` early.
while wait "$study"; status=$?; kill -0 "$study" 2>/dev/null; do :; done
exit "$status"
