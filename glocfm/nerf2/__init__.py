"""The NeRF² measurements, and the variants of both models for them: one receiver, no delay axis, no map."""
