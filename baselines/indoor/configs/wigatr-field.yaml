extends: wigatr
start_from: wigatr
impairment: field
schedule: {steps: 3900, validations: 2}
