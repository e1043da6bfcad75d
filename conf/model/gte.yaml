_target_: lpcaenc.models.GTe
num_layers: 4
width: 64
# The first wide_layers of the layers have wide_width instead.
wide_layers: 0
wide_width: 92
heads: 4
dropout: 0.0
pooling: sum
head: halving
