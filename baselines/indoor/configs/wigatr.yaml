extends: default
method: wigatr.WiGATr
width: 8
batch_size: 32
schedule: {mixed_precision: false}
