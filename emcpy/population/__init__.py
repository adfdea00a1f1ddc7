"""How subjects vary about the group, and the priors on that."""
