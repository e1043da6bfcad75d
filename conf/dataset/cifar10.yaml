name: cifar10
rank: 12
gamma: 2.0
