extends: nerf2
method: iark.IArk
