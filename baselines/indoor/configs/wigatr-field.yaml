extends: wigatr
start_from: wigatr
impairment: field
schedule: {steps: 4000, validations: 3}
