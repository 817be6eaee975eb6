extends: default
method: locgpt.LocGPT
