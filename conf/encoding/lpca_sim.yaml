_target_: lpcaenc.LPCASim
k: ${dataset.rank}
gamma: ${dataset.gamma}
bound: 4.0
max_steps: 5000
normalize: true
logits: false
diagonal: true
# null, fixed or signs
tie: null
# graph or noise
start: graph
