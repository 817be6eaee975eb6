schedule: {steps: 8000, learning_rate: 1e-3, weight_decay: 0.05, mixed_precision: true}

quick:
  batch_size: 8
  schedule: {steps: 2, validations: 1}
