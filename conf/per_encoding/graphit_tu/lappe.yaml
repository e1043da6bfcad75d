# @package _global_
encoding:
  k: 2
  variant: graphit
