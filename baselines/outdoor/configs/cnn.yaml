extends: mlp
method: CNN
width: 56
depth: 4
schedule: {learning_rate: 1.0e-2}
