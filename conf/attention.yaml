defaults:
  - common
  - dataset: nci5k
  - _self_

# The folder of a training run, or its checkpoint.safetensors.
checkpoint: ???
# The graph's 0-based position in the dataset's original order.
graph: 0

hydra:
  help:
    header: |
      Draw a graph, its kernel and each layer's attention. For example:

        lpcaenc attention checkpoint=outputs/DATE/TIME dataset=mutagenicity graph=10
