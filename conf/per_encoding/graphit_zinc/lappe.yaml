# @package _global_
encoding:
  k: 8
  variant: graphit
