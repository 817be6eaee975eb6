extends: iark
start_from: iark
impairment: field
schedule: {steps: 600, validations: 1}
