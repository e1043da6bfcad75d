_target_: lpcaenc.Diffusion
beta: 1.0
# symmetric, random_walk or unnormalized
laplacian: symmetric
zero_diagonal: false
weighted: true
