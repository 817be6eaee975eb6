# Its settings are tuned on validation data in every run.
method: kNN
