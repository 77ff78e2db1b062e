"""Elimination orders: greedy rules, annealing, and the clique forest that an order gives."""
