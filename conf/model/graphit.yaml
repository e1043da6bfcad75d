_target_: lpcaenc.models.GraphiT
num_layers: 3
width: 64
heads: 4
# layer or batch
norm: layer
dropout: 0.0
pooling: mean
head: mlp
