# @package _global_
training:
  schedule: inverse_sqrt
