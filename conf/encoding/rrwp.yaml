_target_: lpcaenc.RRWP
steps: 21
