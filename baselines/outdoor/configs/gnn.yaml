extends: mlp
method: GNN
width: 80
depth: 3
