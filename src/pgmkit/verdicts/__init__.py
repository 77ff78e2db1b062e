"""Draws, what they are judged against, the tests and the reasons."""
