# GLocFM+ carried on from its Table 1 weights, with the impairments.
extends: plus
start_from: plus
impairment: field
plus: {steps: 4}
refiner: {steps: 1500, validations: 2}
