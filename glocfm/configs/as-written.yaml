# Every departure from Eq. 16–19 switched off, at `paper`'s batch and schedule.
extends: paper
model: {profile_pooling: false, relative_position: false, residual_score: false, shortlist: 0, gradient_candidates: 24}
