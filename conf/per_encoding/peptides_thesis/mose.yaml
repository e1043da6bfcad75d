# @package _global_
encoding:
  patterns: spasm
