extends: locgpt-aoa
start_from: locgpt-aoa
impairment: field
schedule: {steps: 3300, validations: 1}
