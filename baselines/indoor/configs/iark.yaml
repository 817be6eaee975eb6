extends: default
method: iark.IArk
schedule: {steps: 6600}
