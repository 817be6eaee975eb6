"""What both projects share: options, files, geometry, training, runs and reports."""
