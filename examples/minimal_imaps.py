"""A minimal I-map depends on the order of the nodes, and a P-map may not exist.

python minimal_imaps.py
"""

import itertools

import markov_to_bayesian
import student_network
from student_network import plain

import pgmkit as pk

student = student_network.build()
for order in ("DISGL", "LSGID", "LDSIG"):
    dag = pk.minimal_imap(student, order=list(order))
    print(f"Order {order} needs {len(dag.edges)} edges:", *(f"{a}->{b}" for a, b in dag.edges))
    print("  A P-map?", plain(pk.check_pmap(dag, student)))

cycle = markov_to_bayesian.build()
print(f"\nThe four-cycle asserts\n{plain(pk.independencies(cycle, 'pairwise'))}")
print("A directed P-map would be a minimal I-map for some order, but each of those loses one:")
reasons = {
    pk.check_pmap(pk.minimal_imap(cycle, order=order), cycle).reason
    for order in itertools.permutations(cycle)
}
print(*(f"  {plain(reason)}" for reason in sorted(reasons)), sep="\n")
print("The last node of any order is a collider on the cycle, and its parents then need an edge.")
print("find_pmap:", pk.find_pmap(cycle))
