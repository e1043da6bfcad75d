# @package _global_
# The thesis' sweep over model sizes on Peptides-func (Table 4.3), made for LPCA-sim: no per_encoding file applies.
defaults:
  - peptides_thesis
  - _self_

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: >-
        {num_layers:4,heads:4,width:96},
        {num_layers:8,heads:4,width:96},
        {num_layers:8,heads:8,width:96},
        {num_layers:8,heads:8,width:160}
