extends: locgpt-aoa
start_from: locgpt-aoa
impairment: field
schedule: {steps: 6400, validations: 2}
