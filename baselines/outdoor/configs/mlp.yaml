# The three networks get the steps and the batches of GeoNR-PSW+. geonr_tuning.sh chose the rest.
method: MLP
width: 160
depth: 4
batch_size: 128
schedule:
  steps: 8000
  learning_rate: 3.0e-3
  weight_decay: 0.05
  patience: 10

quick:
  batch_size: 16
  schedule: {steps: 4, validations: 2}
