extends: default
method: iark.IArk
batch_size: 128
