extends: dloc
start_from: dloc
impairment: field
schedule: {steps: 900, validations: 1}
