# The published model: 4*0_2_4*0_2_4, one exemplar, Adam at 0.01, batches of 64, mixed precision.
model: paper
batch_size: 64
schedule:
  steps: 3000
  learning_rate: 1.0e-2
  validations: 15
  mixed_precision: true

quick:
  batch_size: 4
  schedule: {steps: 2, validations: 1}
