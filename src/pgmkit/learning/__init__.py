"""Learning a graph from rows: the scores, the search that climbs them, and EM around it."""
