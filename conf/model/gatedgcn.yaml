defaults:
  - gine
  - _self_

conv: gatedgcn
