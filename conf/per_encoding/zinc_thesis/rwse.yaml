# @package _global_
model:
  wide_layers: 0
embedding:
  hidden: 28
