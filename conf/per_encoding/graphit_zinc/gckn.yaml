# @package _global_
encoding:
  path_size: 8
