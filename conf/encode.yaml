defaults:
  - common
  - dataset: nci5k
  - encoding: lpca_sim
  # A second encoding beside the first: encoding@extra=rwse
  - encoding@extra: null
  - _self_
  # How the jobs of a sweep run side by side.
  - parallel: null

# Also write encodings.npz, with the arrays idx_0, idx_1, ... that the thesis' training code reads.
export_npz: false

hydra:
  help:
    header: |
      Encode every graph of a dataset and save the result. For example:

        lpcaenc encode dataset=zinc encoding=lpca_sim encoding.k=8 encoding.gamma=0.4
        lpcaenc encode -m dataset=zinc encoding.k=4,8,16 encoding.gamma=0.2,0.4
