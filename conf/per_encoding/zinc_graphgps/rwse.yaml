# @package _global_
embedding:
  kind: linear
