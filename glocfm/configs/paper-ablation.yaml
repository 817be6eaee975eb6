# An eighth of `paper`'s schedule, on which Table 3 switches off one departure at a time.
extends: paper
priors: {steps: 100, validations: 1}
scorer: {steps: 600, validations: 1}
joint: {steps: 20, validations: 1}
