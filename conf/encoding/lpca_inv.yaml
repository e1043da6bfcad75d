_target_: lpcaenc.LPCAInv
gammas: [0.05, 0.2, 0.5]
k: null
ridge: 1.0
all_pairs: true
normalize: false
max_steps: 5000
