extends: dloc
start_from: dloc
impairment: field
schedule: {steps: 1400, validations: 3}
