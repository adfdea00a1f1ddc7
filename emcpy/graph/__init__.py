"""The differentiable map from a subject's sampled values to the parameters of each cell."""
