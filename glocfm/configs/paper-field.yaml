# GLocFM carried on from its Table 1 weights, with the impairments.
extends: paper
start_from: paper
impairment: field
priors: {steps: 0}
scorer: {steps: 2100, validations: 2}
joint: {steps: 80, validations: 1}
