# Every departure from Eq. 16–19 switched off. It scores 24 times as many candidates, so batches are smaller.
extends: paper
batch_size: 16
model: {profile_pooling: false, relative_position: false, residual_score: false, shortlist: 0}
