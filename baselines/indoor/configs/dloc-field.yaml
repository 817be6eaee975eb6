extends: dloc
start_from: dloc
impairment: field
schedule: {steps: 1200, validations: 1}
