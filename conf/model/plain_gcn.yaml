# Kipf and Welling's form: no residual connections and no batch norm.
_target_: lpcaenc.models.MPNN
conv: gcn
plain: true
num_layers: 2
width: 64
dropout: 0.5
# On node features that are floats.
input_dropout: 0.8
pooling: mean
head: linear
