# @package _global_
# A GCN reads only the edges.
encoding:
  all_pairs: false
