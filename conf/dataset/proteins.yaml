name: proteins
rank: 8
gamma: 0.4
