"""The recipe, losses, metrics, strategies and the run folder."""
