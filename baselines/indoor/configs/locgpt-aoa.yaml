extends: default
method: locgpt.LocGPT
schedule: {steps: 21500, learning_rate: 3e-3}
