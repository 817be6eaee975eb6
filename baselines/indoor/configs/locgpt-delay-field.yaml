extends: locgpt-delay
start_from: locgpt-delay
impairment: field
schedule: {steps: 1200, validations: 1}
