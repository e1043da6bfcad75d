batch_norm: true
pair_hidden: 32
