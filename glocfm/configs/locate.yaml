# The weights that `glocfm.locate` uses: GLocFM+ carried on to larger rooms, other radios and faults.
extends: plus
start_from: plus
dataset: wide
varied: true
plus: {steps: 4, settled_m: 0.04}
refiner: {steps: 1500, learning_rate: 2e-3, validations: 1}
judge: {steps: 10000, learning_rate: 3e-3, warmup: 0.003, weight_decay: 0.1, validations: 1}

quick:
  judge: {steps: 2}
  judged_rooms: 2
