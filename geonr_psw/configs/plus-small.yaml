# For a site of a few dozen labelled links, which the network would only learn by heart.
extends: plus
batch_size: 64
schedule: {steps: 300, validations: 2}
