name: citeseer
rank: 16
gamma: auto
