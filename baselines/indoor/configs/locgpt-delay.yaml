extends: default
method: locgpt.LocGPTDelay
