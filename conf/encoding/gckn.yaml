_target_: lpcaenc.GCKN
path_size: 5
filters: 32
sigma: 0.6
# sum or mean
pooling: sum
# null: learn the filters from the training graphs.
fitted: null
