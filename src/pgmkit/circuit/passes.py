"""Running a plan. Every exact answer in the package is what these two passes give. Start here.

A plan is a binary tree. Its leaves are the factors, and each step multiplies two tables and sums
out the variables that nothing else mentions. The **upward pass** does the steps in order, and ends
with each row's *mass*: the product of all the factors, summed over every variable.

The **downward pass** does the same steps backwards, and is the chain rule. If z = sum(x * y), and
m is the derivative of the mass by z, then its derivative by x is sum(m * y), over the variables
that x lacks. These derivatives are the messages of Shafer and Shenoy (1990). Nothing is divided, so
an entry of zero has one too. The root's message is the row's weight over its mass, which makes them
all derivatives of the weighted *log* mass.

The mass is linear in each factor, so an entry times that derivative is the share of the mass that
picks the entry: its posterior probability, or in EM's words its expected count (Darwiche, 2003).
A *probe* is a factor that is added for this alone. It holds ones, or the evidence on its variable,
and its share of the mass is that variable's marginal.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.plan import Plan
from pgmkit.circuit.potentials import ONE, Potential, maximise, multiply, multiply_and_sum_rows
from pgmkit.core.arrays import Floats


class Propagated(NamedTuple):
    log_masses: Floats  # by row
    root: Potential  # the factors' product, summed down to the variables that the plan keeps
    derivatives: dict[int, Potential]  # by the number of each leaf that the plan wants one for


def propagate(plan: Plan, leaves: Sequence[Potential], weights: Floats | None = None) -> Propagated:
    """Both passes. ``leaves`` holds the plan's probes and then its factors."""
    tables = upward(plan, leaves)
    root = tables[plan.root]
    log_masses = root.log_masses()
    derivatives = downward(plan, tables, log_masses, weights) if plan.is_wanted[-1] else {}
    return Propagated(log_masses, root, derivatives)


def upward(plan: Plan, leaves: Sequence[Potential], is_best: bool = False) -> dict[int, Potential]:
    """The tables of the tree, by number: the root, and the others if they will be read again.

    With ``is_best``, every sum is a maximum.
    """
    tables = {number: leaf.reshaped(plan.shapes[number]) for number, leaf in enumerate(leaves)}
    tables |= dict.fromkeys(range(len(leaves), plan.leaf_count), ONE)
    for step in plan.steps:
        combine = maximise if is_best or step.maximises else multiply
        tables[step.z] = combine(step.contraction, tables[step.x], tables[step.y])
        if not plan.holds_tables:
            del tables[step.x], tables[step.y]
    return tables


def downward(
    plan: Plan, tables: dict[int, Potential], log_masses: Floats, weights: Floats | None
) -> dict[int, Potential]:
    """The derivatives of the weighted log mass. Those of a row with no mass mean nothing.

    A leaf that is the same for every row gets the sum over the rows.
    """
    log_scale = -np.where(log_masses > -math.inf, log_masses, 0)
    if weights is not None:
        log_scale = log_scale + np.log(weights)
    messages = {plan.root: Potential(np.ones(tables[plan.root].values.shape), log_scale, 1.0, 1.0)}
    for step, to_x, to_y in plan.steps_back:
        message, x, y = messages.pop(step.z), tables.pop(step.x), tables.pop(step.y)
        for number, contraction, table, other in ((step.x, to_x, x, y), (step.y, to_y, y, x)):
            if contraction is not None:
                is_shared = table.values.shape[-1] < np.size(message.log_scale)
                combine = multiply_and_sum_rows if is_shared else multiply
                messages[number] = combine(contraction, message, other)
    return messages


def beliefs(
    plan: Plan, leaves: Sequence[Potential], derivatives: dict[int, Potential]
) -> list[Floats]:
    """For each reported scope, its distribution: (entry, row)."""
    shares = [
        multiply(product, leaves[probe].reshaped(plan.shapes[probe]), derivatives[probe])
        for probe, product in enumerate(plan.probe_products)
    ]
    return [share.normalised()[0] for share in shares]
