name: proteins
rank: 12
gamma: 0.4
