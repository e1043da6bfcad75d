defaults:
  - gine
  - _self_

conv: gin
