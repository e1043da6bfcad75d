_target_: lpcaenc.Resistance
all_pairs: true
