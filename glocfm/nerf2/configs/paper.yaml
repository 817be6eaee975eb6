# GLocFM on NeRF². One receiver's cosine says too little to prune by, so every candidate is scored.
start_from: paper
model: {grid: 4, grid_heights: 3, taps: 8, scene_points: 64, shortlist: 0, profile_pooling: false}
schedule: {steps: 3000, learning_rate: 2e-3, weight_decay: 0.05, mixed_precision: true}

quick:
  batch_size: 8
  encoder_width: 32
  schedule: {steps: 2, validations: 1}
