_target_: lpcaenc.LapPE
k: 8
