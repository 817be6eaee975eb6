"""Baselines for GLocFM, one method a file."""
