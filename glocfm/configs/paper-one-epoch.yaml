# For Figure 3b: one epoch of fine-tuning, a step for each training room.
extends: paper
start_from: paper
priors: {steps: 0}
scorer: {steps: 0}
joint: {steps: 177, learning_rate: 5e-4, validations: 1}
