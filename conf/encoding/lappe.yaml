_target_: lpcaenc.LapPE
k: 8
# graphgps or graphit
variant: graphgps
weighted: true
