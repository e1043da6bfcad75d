defaults:
  - common
  - dataset: file
  - _self_

# The folder of a training run, or its checkpoint.safetensors.
checkpoint: ???

hydra:
  help:
    header: |
      Apply a trained model to new graphs, and write predictions.csv. For example:

        lpcaenc predict checkpoint=outputs/DATE/TIME dataset.path=new.csv
