# The budget of GeoNR-PSW+ in Table 6 and in its ablation: about a minute on two cores.
extends: plus
schedule: {steps: 2000, validations: 5}
