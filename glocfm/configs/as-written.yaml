# Every departure from Eq. 16–19 switched off, at `paper`'s batch and schedule.
extends: paper
name: GLocFM as written
model: {profile_pooling: false, relative_position: false, residual_score: false, shortlist: 0, gradient_candidates: 24}
