"""The student network: queries, independence and I-equivalence.

    python student_network.py [folder]

From Koller and Friedman, Probabilistic Graphical Models (2009), chapter 3. A Grade depends on the
course's Difficulty and the student's Intelligence, which also shows in an SAT score; a Letter of
reference follows the grade.
"""

import sys
from pathlib import Path

import pgmkit as pk


def build():
    return pk.bayesian_network(
        {
            "D": [0.6, 0.4],
            "I": [0.7, 0.3],
            "G": [[[0.3, 0.4, 0.3], [0.05, 0.25, 0.7]], [[0.9, 0.08, 0.02], [0.5, 0.3, 0.2]]],
            "S": [[0.95, 0.05], [0.2, 0.8]],
            "L": [[0.1, 0.9], [0.4, 0.6], [0.99, 0.01]],
        },
        parents={"G": ["I", "D"], "S": ["I"], "L": ["G"]},
    )


def plain(result):
    """Text for any output: Windows, when it writes to a file, has no sign for independence."""
    return str(result).replace("⟂", "_|_")


def main(folder="pgmkit-output"):
    student = build()
    print(f"Free parameters: {pk.count_parameters(student)}, against 47 for the full joint")

    engine = pk.CliqueTreeInference(student)
    for node, evidence in (("L", {"I": 1, "D": 0}), ("I", {"G": 1}), ("I", {"G": 1, "D": 0})):
        print(f"P({node} given {evidence}) = {engine.query([node], evidence).values.round(4)}")

    print("Markov blanket of I:", *sorted(pk.markov_blanket(student, "I")))
    for given in ([], ["S"], ["G"], ["L"]):
        trail = pk.active_trail(student, "D", "I", given)
        print(f"D and I given {given}:", f"joined by {'-'.join(trail)}" if trail else "separated")
    print(f"Local independencies:\n{plain(pk.independencies(student))}")
    print("Global independencies:", len(pk.independencies(student, "global").get_assertions()))

    for parents, child in pk.immoralities(student):
        print("Immorality: {1} -> {0} <- {2}".format(child, *sorted(parents)))
    print("I-equivalent DAGs:", pk.count_equivalent_dags(student))
    print("Is the moral graph an I-map?", plain(pk.check_imap(pk.moralize(student), student)))
    print("Is it a P-map?", plain(pk.check_pmap(pk.moralize(student), student)))

    Path(folder).mkdir(parents=True, exist_ok=True)
    trail = pk.active_trail(student, "D", "S", given="L")
    pk.plot_graph(student, given="L", trail=trail).figure.savefig(Path(folder) / "student.png")


if __name__ == "__main__":
    main(*sys.argv[1:2])
