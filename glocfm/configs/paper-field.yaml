# GLocFM carried on from its Table 1 weights, with the impairments.
extends: paper
start_from: paper
impairment: field
priors: {steps: 0}
scorer: {steps: 900, learning_rate: 1e-3, validations: 1}
joint: {steps: 50, validations: 1}
