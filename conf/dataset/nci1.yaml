name: nci1
rank: 8
gamma: 0.4
