name: cora
rank: 16
gamma: auto
