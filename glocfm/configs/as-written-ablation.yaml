# `as-written` on the schedule of `paper-ablation`.
extends: as-written
priors: {steps: 200, validations: 1}
scorer: {steps: 1000, validations: 1}
joint: {steps: 60, validations: 1}
