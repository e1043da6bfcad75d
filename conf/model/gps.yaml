_target_: lpcaenc.models.GPS
# gatedgcn, gine or none
local: gine
num_layers: 4
width: 64
heads: 4
dropout: 0.0
attention_dropout: 0.0
# sum or mean
pooling: mean
# linear, mlp, unit_norm, halving or wide
head: mlp
