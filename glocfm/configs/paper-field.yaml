# GLocFM carried on from its Table 1 weights, with the impairments.
extends: paper
start_from: paper
impairment: field
priors: {steps: 0}
scorer: {steps: 520, learning_rate: 1e-3, validations: 1}
joint: {steps: 20, validations: 1}
