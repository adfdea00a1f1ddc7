"""Samplers for the joint posterior of a population and its subjects."""
