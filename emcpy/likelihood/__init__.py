"""The one log-likelihood that samplers, comparison and `Design.log_likelihood` share."""
