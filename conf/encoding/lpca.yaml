_target_: lpcaenc.LPCA
k: ${dataset.rank}
margin: 1.0
bound: 4.0
max_steps: 5000
normalize: false
logits: false
diagonal: true
# null, fixed or signs
tie: null
# graph or noise
start: graph
