extends: dloc
start_from: dloc
impairment: field
schedule: {steps: 700, validations: 1}
