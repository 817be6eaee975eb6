extends: default
method: locgpt.LocGPT
schedule: {steps: 10000}
