_target_: lpcaenc.LPCAFlow
snapshots: [2, 3, 4]
gamma: auto
momentum: 0.5
resistance: true
all_pairs: true
