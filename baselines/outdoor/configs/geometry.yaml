# Its one setting is tuned on validation data in every run.
method: Geometry
