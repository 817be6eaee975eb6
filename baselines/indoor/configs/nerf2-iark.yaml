extends: nerf2
method: iark.IArk
schedule: {learning_rate: 3e-3}
