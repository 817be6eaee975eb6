# A sixth of `paper`'s schedule, the same for every row of Table 3.
extends: paper
priors: {steps: 150, validations: 1}
scorer: {steps: 800, validations: 1}
joint: {steps: 40, validations: 1}
