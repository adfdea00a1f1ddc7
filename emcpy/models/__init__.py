"""One file per model, and the race rule that they share."""
