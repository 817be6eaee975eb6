extends: wigatr
start_from: wigatr
impairment: field
schedule: {steps: 700, validations: 3}
