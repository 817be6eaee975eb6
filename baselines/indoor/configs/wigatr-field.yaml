extends: wigatr
start_from: wigatr
impairment: field
schedule: {steps: 2000, validations: 1}
