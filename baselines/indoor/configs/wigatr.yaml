extends: default
method: wigatr.WiGATr
width: 8
batch_size: 32
schedule: {steps: 14000, learning_rate: 1e-2, weight_decay: 0, validations: 28, mixed_precision: false}
