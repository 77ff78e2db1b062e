"""Both studies, end to end: a coin and its samplers, then from d-separation to clique trees.

    python quickstart.py [folder]

Writes reports and pictures to the folder (./pgmkit-output). The first run also compiles code,
which later runs reuse.
"""

import sys
from pathlib import Path

import coin_flip
import markov_to_bayesian
import matplotlib
import student_network


def main(folder="pgmkit-output"):
    matplotlib.use("Agg")  # pictures go to files, so no window is needed
    print("== The coin ==")
    status = coin_flip.main(folder)
    print("\n== The student network ==")
    student_network.main(folder)
    print("\n== From a Markov network, through its clique tree, to a Bayesian one ==")
    markov_to_bayesian.main(folder)
    print(f"\nAll reports and pictures are in {Path(folder).resolve()}")
    print("docs/course.md explains each step. For your own data, start at docs/tutorial.md.")
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))
