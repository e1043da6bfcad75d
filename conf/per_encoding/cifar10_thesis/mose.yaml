# @package _global_
encoding:
  patterns: connected
  log: true
