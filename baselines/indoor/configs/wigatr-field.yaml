extends: wigatr
start_from: wigatr
impairment: field
schedule: {steps: 900, validations: 1}
