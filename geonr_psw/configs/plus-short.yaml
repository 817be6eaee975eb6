# Three eighths of the schedule, for scripts that train many models.
extends: plus
schedule: {steps: 3000, validations: 3}
