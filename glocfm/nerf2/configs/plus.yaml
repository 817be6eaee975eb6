method: GLocFM+
recovery: true
batch_size: 256
noise: 0.3
schedule: {steps: 400, learning_rate: 2e-3, validations: 1}

quick:
  schedule: {steps: 2}
