_target_: lpcaenc.PStep
p: 3
beta: 0.5
laplacian: symmetric
zero_diagonal: false
weighted: true
