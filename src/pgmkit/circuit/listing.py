"""A plan written out as a list of products, for the kernels to run many times.

The list leaves out what the *support* of the tables rules out. An entry that is zero when every
supported entry is 1 is zero under any tables and any evidence, and an entry that is only ever
multiplied by such zeros is never needed (Jensen and Andersen, 1990). In networks with many zeros
this is nearly everything.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.kernels import LANES, LARGEST, SMALLEST, Products, run_rows
from pgmkit.circuit.passes import Propagated
from pgmkit.circuit.plan import Join, Plan
from pgmkit.circuit.potentials import ONE, Potential
from pgmkit.core.arrays import Bools, Floats, Ints

# Nanoseconds, as in plan.py: to make the list, and then for each product and address of one row's
# pass. A row in a block of lanes costs that share of one by itself.
_LISTING_PER_STEP, _LISTING_PER_TERM = 60_000, 15
COST_PER_PRODUCT, _COST_PER_ADDRESS, _COST_IN_A_LANE = 2.0, 0.5, 0.15
# While listing, a product's three addresses are held twice, and a term is a few booleans.
_BYTES_PER_PRODUCT, _BYTES_PER_TERM = 40, 4
# Past this a block of rows falls out of the processor's cache, and single rows are as fast.
_MOST_ADDRESSES_IN_LANES = 2**17
# A table is rescaled once this many leaves have gone into it, so that they may average 1e-5 each.
_LEAVES_BETWEEN_RESCALING = 30


class Listing(NamedTuple):
    """The addresses hold the needed entries of the constant leaves, then all those of the leaves
    that vary by row, which are the *evidence*, and then the needed entries of each step."""

    plan: Plan
    products: Products
    by_step: list[Products]  # views of those
    stages: Ints  # as ``run_rows`` takes them
    needed: dict[int, Ints]  # for each constant leaf, the entries that have an address
    varying: list[int]  # the other leaves

    @property
    def addresses(self) -> int:
        return int(self.stages[-1, 2])

    def lanes(self, rows: int) -> int:
        return LANES if rows > LANES // 4 and self.addresses <= _MOST_ADDRESSES_IN_LANES else 1

    def cost(self, rows: int = 1) -> float:
        passes = 3 if self.plan.is_wanted[-1] else 1
        each = COST_PER_PRODUCT * len(self.products) + _COST_PER_ADDRESS * self.addresses
        return passes * each * rows * (_COST_IN_A_LANE if self.lanes(rows) > 1 else 1)

    def constants(self, leaves: Sequence[Potential]) -> Floats:
        """The numbers that stand at the first addresses."""
        tables = [(leaves[i] if i < len(leaves) else ONE).values for i in self.needed]
        return np.concatenate([np.empty(0), *map(np.ndarray.take, tables, self.needed.values())])

    def run(
        self, constants: Floats, evidence: Floats, weights: Floats
    ) -> tuple[Floats, Floats, Floats] | None:
        """The log masses, and the slopes of the constants and of the evidence (address, row).

        The last take the place of ``evidence``. None if some number left the kernels' range.
        """
        log_masses, lanes = np.empty(len(weights)), self.lanes(len(weights))
        slopes = np.zeros(len(constants) if self.plan.goal.differentiated else 0)
        inputs = self.products, self.stages, constants, evidence, weights
        is_safe = run_rows(*inputs, lanes, self.plan.is_wanted[-1], log_masses, slopes)
        return (log_masses, slopes, evidence) if is_safe else None

    def propagate(self, leaves: Sequence[Potential], weights: Floats) -> Propagated | None:
        """As ``passes.propagate`` for a plan that keeps no variable, or None as ``run``."""
        plan, varying, rows = self.plan, self.varying, len(weights)
        if any(leaves[leaf].is_in_logs for leaf in varying):
            return None
        evidence = [np.empty((0, rows)), *(leaves[i].values.reshape(-1, rows) for i in varying)]
        results = self.run(self.constants(leaves), np.concatenate(evidence), weights)
        if results is None:
            return None
        log_masses, constant_slopes, evidence_slopes = results
        derivatives, first = {}, 0
        for leaf, needed in self.needed.items():
            if plan.is_wanted[leaf]:
                slopes = np.zeros((*plan.shapes[leaf], 1))
                slopes.put(needed, constant_slopes[first : first + len(needed)])
                derivatives[leaf] = Potential(slopes, 0.0, math.ulp(0), math.inf)
            first += len(needed)
        first, log_weights = 0, np.log(weights)
        for leaf in varying:
            log_scale = leaves[leaf].log_scale
            log_masses += log_scale
            if plan.is_wanted[leaf]:
                slopes = evidence_slopes[first : first + plan.sizes[leaf]]
                slopes = slopes.reshape((*plan.shapes[leaf], rows))
                derivatives[leaf] = Potential(slopes, log_weights - log_scale, SMALLEST, LARGEST)
            first += plan.sizes[leaf]
        return Propagated(log_masses, ONE, derivatives)


def cost_of_listing(plan: Plan) -> float:
    return _LISTING_PER_STEP * len(plan.sizes) / 2 + _LISTING_PER_TERM * plan.work


def list_products(plan: Plan, support: Mapping[int, Bools], max_memory: float) -> Listing | None:
    """``support`` has the constant leaves, by number. None if the list would not fit in memory."""
    if _BYTES_PER_TERM * plan.work > max_memory / 2:
        return None
    varying = [leaf for leaf in range(plan.first_factor + len(plan.scopes)) if leaf not in support]
    constant = sorted(set(range(plan.leaf_count)).difference(varying))
    possible, root = _possible_terms(plan, support), plan.root
    # From the root down, list the possible terms of the entries that are needed.
    needed = {table: np.zeros(size, bool) for table, size in enumerate(plan.sizes)}
    for table in (*varying, root):
        needed[table][:] = True
    entries, count = {}, 0  # by step: for each listed term, the entry of x, of y and of z
    for step in reversed(plan.steps):
        is_listed = possible.pop(step.z) & _on_terms(plan, step, step.z, needed[step.z])
        count += int(np.count_nonzero(is_listed))
        if _BYTES_PER_PRODUCT * count > max_memory / 2:
            return None
        numbered = [
            _on_terms(plan, step, t, np.arange(plan.sizes[t], dtype=np.uint32)) for t in step[:3]
        ]
        entries[step.z] = [np.broadcast_to(n, is_listed.shape)[is_listed] for n in numbered]
        needed[step.x][entries[step.z][0]] = needed[step.y][entries[step.z][1]] = True
    addresses, spans, end = {}, {}, 0
    for table in (*constant, *varying, *range(plan.leaf_count, root + 1)):
        addresses[table] = np.cumsum(needed[table], dtype=np.uint32) + end - 1
        spans[table] = end, end + int(np.count_nonzero(needed[table]))
        end = spans[table][1]
    products, by_step, stages, done = np.empty((count, 3), np.uint32), [], [], 0
    unscaled = dict.fromkeys(range(plan.leaf_count), 1)  # the leaves since a table was rescaled
    for step in plan.steps:
        for column, listed in enumerate(entries.pop(step.z)):
            products[done : done + len(listed), column] = addresses[step[column]].take(listed)
        by_step.append(products[done : done + len(listed)])
        done += len(listed)
        unscaled[step.z] = unscaled[step.x] + unscaled[step.y]
        if unscaled[step.z] >= _LEAVES_BETWEEN_RESCALING or step.z == root:
            stages.append((done, *spans[step.z]))
            unscaled[step.z] = 1
    needed_constants = {leaf: np.flatnonzero(needed[leaf]) for leaf in constant}
    return Listing(plan, products, by_step, np.array(stages, np.int64), needed_constants, varying)


def _possible_terms(plan: Plan, support: Mapping[int, Bools]) -> dict[int, Bools]:
    """For each step, which of its terms can be above zero."""
    live = {
        leaf: support.get(leaf, np.ones(plan.sizes[leaf], bool)) for leaf in range(plan.leaf_count)
    }
    terms = {}
    for step in plan.steps:
        x, y = (_on_terms(plan, step, table, live.pop(table)) for table in (step.x, step.y))
        terms[step.z] = x & y
        live[step.z] = terms[step.z].reshape(-1, plan.sizes[step.z]).any(axis=0)
    return terms


def _on_terms(plan: Plan, step: Join, table: int, array: np.ndarray) -> np.ndarray:
    """A table's array, on the axes of the step's terms: the summed variables, then the result's."""
    assert plan.tree is not None
    scope, axes = plan.tree.scopes[table], (*step.contraction.summed, *step.contraction.z)
    array = array.reshape(plan.shapes[table])
    array = array.transpose([scope.index(v) for v in axes if v in scope])
    return array.reshape([1, *(plan.tree_cards[v] if v in scope else 1 for v in axes)])
