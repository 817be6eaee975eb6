# The budget of GeoNR-PSW+ in Table 6 and in its ablation: a minute or two on two cores.
extends: plus
schedule: {steps: 2000, validations: 5}
