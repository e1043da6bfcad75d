name: nci5k
rank: 8
gamma: 0.4
