# @package _global_
encoding:
  steps: 8
embedding:
  width: 16
  hidden: 16
training:
  weight_decay: 1.0e-5
