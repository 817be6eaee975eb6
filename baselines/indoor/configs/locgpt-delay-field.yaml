extends: locgpt-delay
start_from: locgpt-delay
impairment: field
schedule: {steps: 2800, validations: 2}
