extends: default
method: locgpt.LocGPTDelay
schedule: {steps: 7800}
