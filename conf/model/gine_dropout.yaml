# The default for a user's file. It was chosen on the validation splits of benchmarks/molecule_tables.py.
defaults:
  - gine
  - _self_

dropout: 0.1
