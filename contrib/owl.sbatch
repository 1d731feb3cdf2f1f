#!/bin/bash
# Works through the worktodo.txt of the folder that it is submitted from, with one GPU for each task of the array:
#
#     sbatch --array=0-7 --time=1-0 owl.sbatch [flags of owl]
#
# Each array task works in its own subfolder, and resumes there on whichever node it gets next. See docs/machines.md.

#SBATCH --job-name=owl
#SBATCH --array=0-3
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --output=owl-%a.out
#SBATCH --open-mode=append

set -u
folder=task-$SLURM_ARRAY_TASK_ID
mkdir -p "$folder" || exit

# USR1 says that the time limit is near. TERM comes with scancel or preemption, and then Slurm decides what follows.
out_of_time=false
trap 'out_of_time=true; kill -TERM $!' USR1
trap 'kill -TERM $!' TERM
owl -dir "$folder" -pool "$PWD" "$@" &

# A signal interrupts `wait` before owl has saved, so wait again until owl has exited.
while wait $!; status=$?; kill -0 $! 2>/dev/null; do :; done

if $out_of_time; then
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit $status
