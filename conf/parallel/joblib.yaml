# @package _global_
# A sweep's jobs in local processes. joblib divides the cores among them.
defaults:
  - override /hydra/launcher: joblib

progress: false
hydra:
  launcher:
    n_jobs: 2
