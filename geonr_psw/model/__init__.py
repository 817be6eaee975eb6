"""The published model, in the order of the data: kalman, vocabulary, prompt, backbone, adapters, network."""
