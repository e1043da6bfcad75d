_target_: lpcaenc.MoSE
# spasm_cycles, spasm, connected or connected_c6
patterns: spasm_cycles
log: false
