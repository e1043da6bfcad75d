_target_: lpcaenc.RandomFeatures
width: 16
