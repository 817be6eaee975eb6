# The weights that `glocfm.locate` uses: GLocFM+ carried on to other rooms, other radios and faults.
extends: plus
start_from: plus
dataset: wide
varied: true
batch_size: 32
plus: {steps: 4, settled_m: 0.04, equalise: true, training_candidates: 1000}
refiner: {steps: 12000, learning_rate: 1.5e-3, warmup: 0.01, validations: 4}
judge: {steps: 10000, learning_rate: 3e-3, warmup: 0.003, weight_decay: 0.1, validations: 1}
judged_rooms: 1500

quick:
  judge: {steps: 2}
  judged_rooms: 2
