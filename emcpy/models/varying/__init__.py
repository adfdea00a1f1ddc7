"""Diffusion models whose drift, noise and bounds change within a trial, on one solver."""
