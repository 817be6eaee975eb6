extends: default
method: dloc.DLoc
width: 48
batch_size: 64
