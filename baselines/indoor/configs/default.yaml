schedule: {steps: 10000, learning_rate: 1e-3, weight_decay: 0.05, validations: 20, patience: 10, mixed_precision: true}
batch_size: 256

quick:
  batch_size: 8
  schedule: {steps: 2, validations: 1}
