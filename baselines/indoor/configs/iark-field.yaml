extends: iark
start_from: iark
impairment: field
schedule: {steps: 2400, validations: 2}
