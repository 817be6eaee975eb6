# `as-written` on the schedule of `paper-ablation`.
extends: as-written
priors: {steps: 150, validations: 1}
scorer: {steps: 800, validations: 1}
joint: {steps: 40, validations: 1}
