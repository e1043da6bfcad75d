# @package _global_
embedding:
  width: 8
