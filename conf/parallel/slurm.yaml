# @package _global_
# A sweep as a Slurm job array, with one GPU for each job.
defaults:
  - override /hydra/launcher: submitit_slurm

progress: false
hydra:
  launcher:
    gpus_per_node: 1
    cpus_per_task: 4
    mem_gb: 32
    timeout_min: 1440
    array_parallelism: 16
