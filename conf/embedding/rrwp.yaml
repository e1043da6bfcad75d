batch_norm: true
