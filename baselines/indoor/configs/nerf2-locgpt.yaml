extends: nerf2
method: locgpt.LocGPT
