# GLocFM+ as Table 1 has it: trained on the same rooms and radios as every other row.
method: GLocFM+
batch_size: 64
refiner: {steps: 1500, learning_rate: 3e-3, validations: 3}

with_data:
  start_from: locate
  varied: true
  plus: {steps: 4, equalise: true}
  batch_size: 32
  refiner: {steps: 400, learning_rate: 3e-4, validations: 8}

quick:
  batch_size: 8
  refiner: {steps: 2, validations: 1}
