extends: default
method: dloc.DLoc
width: 48
batch_size: 32
rooms_per_batch: 2
