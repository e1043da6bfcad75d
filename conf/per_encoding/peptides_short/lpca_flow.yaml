# @package _global_
# With all 470 million pairs, an epoch takes minutes on a CPU.
encoding:
  all_pairs: false
