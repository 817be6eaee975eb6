extends: default
method: locgpt.LocGPT
schedule: {steps: 20000, learning_rate: 3e-3}
