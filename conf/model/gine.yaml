_target_: lpcaenc.models.MPNN
conv: gine
num_layers: 4
width: 64
dropout: 0.0
pooling: mean
head: mlp
