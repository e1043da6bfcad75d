# @package _global_
encoding:
  margin: null
