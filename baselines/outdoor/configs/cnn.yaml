extends: mlp
method: CNN
width: 56
depth: 4
