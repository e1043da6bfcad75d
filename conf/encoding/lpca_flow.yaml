_target_: lpcaenc.LPCAFlow
snapshots: [2, 4, 6]
gamma: auto
momentum: 0.5
resistance: true
all_pairs: true
