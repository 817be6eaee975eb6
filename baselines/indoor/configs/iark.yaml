extends: default
method: iark.IArk
