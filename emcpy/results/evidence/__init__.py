"""The marginal likelihood of a fit, by bridge sampling."""
