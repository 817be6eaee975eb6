extends: locgpt-delay
start_from: locgpt-delay
impairment: field
schedule: {steps: 700, validations: 1}
