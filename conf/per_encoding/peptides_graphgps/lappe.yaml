# @package _global_
encoding:
  k: 10
