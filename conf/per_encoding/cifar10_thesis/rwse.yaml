# @package _global_
encoding:
  steps: 16
embedding:
  kind: linear
  width: 16
