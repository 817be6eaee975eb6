extends: locgpt-aoa
start_from: locgpt-aoa
impairment: field
schedule: {steps: 2600, validations: 1}
