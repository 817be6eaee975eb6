extends: locgpt-delay
start_from: locgpt-delay
impairment: field
schedule: {steps: 1500, validations: 3}
