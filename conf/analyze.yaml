defaults:
  - common
  - dataset: nci5k
  - encoding: lpca_sim
  # A second encoding beside the first: encoding@extra=rwse
  - encoding@extra: null
  - _self_
  # How the jobs of a sweep run side by side.
  - parallel: null
  - study: null
  # What a study changes for one encoding.
  - optional per_encoding: ${study}/${encoding}

# all, train, val or test
split: all
# Use only the first graphs of that split.
max_graphs: null

hydra:
  help:
    header: |
      Measure an encoding's error by graph size and its similarity curve. For example:

        lpcaenc analyze dataset=zinc encoding=rwse
        lpcaenc analyze -m dataset=zinc encoding.k=4,8,16 encoding.gamma=0.2,0.4
