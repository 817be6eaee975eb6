# The budget of every run in Tables 5 to 7 and in the ladder: about ten minutes on two cores.
extends: paper
schedule: {steps: 1000, validations: 5}
