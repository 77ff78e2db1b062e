"""Independence in distributions and in lists of assertions; I-maps and P-maps."""
