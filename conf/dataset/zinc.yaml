name: zinc
rank: 8
gamma: 0.4
