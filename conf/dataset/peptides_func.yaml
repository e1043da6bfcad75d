name: peptides_func
rank: 8
gamma: 0.1
