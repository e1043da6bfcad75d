name: cluster
rank: 16
gamma: auto
