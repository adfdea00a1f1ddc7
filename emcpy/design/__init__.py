"""From an experiment and a theory of it to every trial's model parameters."""

from emcpy.design.contrasts import contrast_matrix
from emcpy.design.design import Design

__all__ = ["Design", "contrast_matrix"]
