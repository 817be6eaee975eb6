batch_size: 256
schedule: {steps: 4000, learning_rate: 1e-3, weight_decay: 0.05, validations: 10, mixed_precision: true}

quick:
  batch_size: 8
  schedule: {steps: 2, validations: 1}
