extends: default
method: locgpt.LocGPT
schedule: {steps: 23500, learning_rate: 3e-3}
