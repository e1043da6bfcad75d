# Kipf and Welling's network: one linear map for each layer, no residual connections and no batch norm.
_target_: lpcaenc.models.MPNN
conv: gcn
plain: true
num_layers: 2
width: 64
dropout: 0.5
# On node features that are floats.
input_dropout: 0.5
pooling: mean
head: linear
