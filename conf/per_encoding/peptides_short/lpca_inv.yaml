# @package _global_
# All 470 million pairs would take 11 GB.
encoding:
  all_pairs: false
