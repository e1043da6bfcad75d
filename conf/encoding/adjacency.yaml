_target_: lpcaenc.Adjacency
laplacian: symmetric
zero_diagonal: false
weighted: true
