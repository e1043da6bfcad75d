_target_: lpcaenc.RRWP
steps: 21
weighted: true
