defaults:
  - gine
  - _self_

conv: gcn
