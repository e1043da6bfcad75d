_target_: lpcaenc.RWSE
steps: 20
weighted: true
