"""The posteriors and their priors."""
