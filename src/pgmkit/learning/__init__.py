"""Learning a graph from rows: the scores that pgmpy's search climbs, and EM around it."""
