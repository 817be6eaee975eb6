# `as-written` on the schedule of `paper-ablation`.
extends: as-written
priors: {steps: 100, validations: 1}
scorer: {steps: 600, validations: 1}
joint: {steps: 20, validations: 1}
