extends: locgpt-aoa
start_from: locgpt-aoa
impairment: field
schedule: {steps: 1900, validations: 1}
