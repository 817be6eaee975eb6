# The paper's own schedule, for a GPU: Eq. 20 throughout, Adam at 1e-4, cosine decay, 200 epochs of 177 rooms.
extends: paper
priors: {steps: 0}
scorer: {steps: 0}
joint: {steps: 35400, learning_rate: 1e-4, warmup: 0, validations: 200, patience: 200}
