# GLocFM carried on from its Table 1 weights, with the impairments.
extends: paper
start_from: paper
impairment: field
priors: {steps: 0}
scorer: {steps: 650, learning_rate: 1e-3, validations: 1}
joint: {steps: 30, validations: 1}
