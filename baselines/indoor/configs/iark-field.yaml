extends: iark
start_from: iark
impairment: field
schedule: {steps: 1000, validations: 1}
