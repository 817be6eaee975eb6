extends: iark
start_from: iark
impairment: field
schedule: {steps: 750, validations: 1}
