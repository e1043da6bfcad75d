_target_: lpcaenc.models.GRIT
num_layers: 4
width: 64
heads: 8
dropout: 0.0
attention_dropout: 0.0
pooling: sum
head: halving
