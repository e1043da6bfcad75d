# @package _global_
# All of a sweep's jobs at once on this machine: a rehearsal for Slurm.
defaults:
  - override /hydra/launcher: submitit_local

progress: false
hydra:
  launcher:
    cpus_per_task: 1
    timeout_min: 1440
