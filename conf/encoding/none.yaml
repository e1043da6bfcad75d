_target_: lpcaenc.NoEncoding
