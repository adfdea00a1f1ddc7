"""The theories of prospective memory (PM) and automated advice in Strickland et al.'s tutorial.

Each function returns an ordinary `Design`. The paper is "An illustrative guide to expressing
cognitive theories using evidence accumulation modelling", doi:10.3758/s13428-026-02970-w.
"""

from emcpy.theories.priors import prior
from emcpy.theories.published import automation, pmdc, unified

__all__ = ["automation", "pmdc", "prior", "unified"]
