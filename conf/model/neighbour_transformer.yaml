_target_: lpcaenc.models.NeighbourTransformer
num_layers: 3
width: 64
heads: 4
# layer or batch
norm: batch
dropout: 0.0
pooling: mean
head: mlp
