# A fifth of `paper`'s schedule, the same for every row of Table 3.
extends: paper
priors: {steps: 200, validations: 1}
scorer: {steps: 1000, validations: 1}
joint: {steps: 60, validations: 1}
