# An eighth of `paper`'s schedule, the same for every row of Table 3.
extends: paper
priors: {steps: 100, validations: 1}
scorer: {steps: 600, validations: 1}
joint: {steps: 20, validations: 1}
