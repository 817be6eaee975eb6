extends: default
method: locgpt.LocGPTDelay
schedule: {steps: 4500}
