name: ptc_mr
rank: 8
gamma: 0.4
