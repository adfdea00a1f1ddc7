"""Fits and checkpoints as netCDF files that hold only numbers and text."""
