defaults:
  - gine
  - _self_

conv: gat
heads: 4
