extends: wigatr
start_from: wigatr
impairment: field
schedule: {steps: 1500, validations: 1}
