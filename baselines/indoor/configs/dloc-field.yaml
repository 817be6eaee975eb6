extends: dloc
start_from: dloc
impairment: field
schedule: {steps: 2700, validations: 2}
