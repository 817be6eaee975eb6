# A shorter schedule, the same for every row of the ablation.
extends: plus
refiner: {steps: 500, validations: 1}
