# The weights that `glocfm.locate` uses: GLocFM+ carried on to larger rooms, other radios and faults.
extends: plus
start_from: plus
dataset: wide
varied: true
plus: {steps: 4}
refiner: {steps: 1500, learning_rate: 2e-3, validations: 1}
