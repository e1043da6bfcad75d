name: mutagenicity
rank: 8
gamma: 0.4
