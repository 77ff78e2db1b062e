"""Tables from data: reading rows, counting, priors, EM, and Markov networks."""
