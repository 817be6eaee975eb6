extends: default
method: dloc.DLoc
width: 48
batch_size: 64
schedule: {steps: 8200, learning_rate: 1e-2}
