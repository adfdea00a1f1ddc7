"""Trials, from the files that people save them in."""
