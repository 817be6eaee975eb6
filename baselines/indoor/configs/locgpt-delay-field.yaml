extends: locgpt-delay
start_from: locgpt-delay
impairment: field
schedule: {steps: 900, validations: 1}
