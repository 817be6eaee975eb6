# GLocFM+ carried on from its Table 1 weights, with the impairments.
extends: plus
start_from: plus
impairment: field
plus: {steps: 4}
refiner: {steps: 300, learning_rate: 2e-3, validations: 1}
