extends: iark
start_from: iark
impairment: field
schedule: {steps: 1400, validations: 3}
