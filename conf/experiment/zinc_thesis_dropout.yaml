# @package _global_
# The thesis' sweep over dropout on ZINC (Table 4.5), made for LPCA-sim: no per_encoding file applies.
defaults:
  - zinc_thesis
  - _self_

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.dropout: 0.0,0.05,0.1,0.15,0.2,0.25,0.3
