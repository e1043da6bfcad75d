_target_: lpcaenc.TSVD
k: ${dataset.rank}
normalize: false
logits: false
