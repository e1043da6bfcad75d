_target_: lpcaenc.LPCAKernel
gamma: 0.2
ridge: 1.0
zero_diagonal: false
