"""Rooms, radios and channels: the built-in dataset, NeRF² and a user's own files."""
