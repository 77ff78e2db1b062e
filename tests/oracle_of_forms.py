"""Random models with CPDs that have parameters, and their likelihood by enumeration.

The oracle reads a fit only through the lines of ``summary`` and ``coefficients``. It builds the
joint table of every node at every step of each case, with SciPy's densities and exponential.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy import linalg, special, stats

import pgmkit as pk

FORMULAS = ["1", "u", "u + g", "0 + u", "u * v"]


@dataclass
class Node:
    """``parents`` are (name, lag). ``table`` is the model's own, with its zeros."""

    name: str
    parents: list
    table: np.ndarray
    form: object = None
    twin_of: str | None = None

    @property
    def is_numeric(self):
        return isinstance(self.form, pk.Normal | pk.Poisson)


@dataclass
class Study:
    first: dict  # nodes by name, parents first
    later: dict  # in time, those that have another table after the first step
    steps: int = 1
    hidden: list = field(default_factory=list)
    given: list = field(default_factory=list)
    fixed: list = field(default_factory=list)
    grid: pd.DataFrame = None  # every step of every case; ``is_row`` marks those of the frame

    def node(self, name, step):
        return self.later[name] if step and name in self.later else self.first[name]

    @property
    def discrete(self):
        return [name for name, node in self.first.items() if not node.is_numeric]

    @property
    def frame(self):
        unused = ["is_row", *self.hidden] + (["id", "t"] if self.steps == 1 else [])
        return self.grid[self.grid["is_row"]].drop(columns=unused)

    @property
    def weights(self):
        return self.column("w", 0)

    def column(self, name, step):
        return self.grid[name].to_numpy()[step :: self.steps]

    def fit(self, **options):
        def label(name, step):
            return name if self.steps == 1 else (name, step)

        nodes = [(node, 0) for node in self.first.values()]
        nodes += [(self.node(name, 1), 1) for name in self.first if self.steps > 1]
        model = pk.bayesian_network(
            {label(node.name, step): node.table for node, step in nodes},
            parents={
                label(node.name, step): [label(name, step - lag) for name, lag in node.parents]
                for node, step in nodes
            },
        )
        cpds = {
            label(node.name, step) if node.name in self.later else node.name: node.form
            for node, step in nodes
            if node.form
        }
        tied = [[node.twin_of, node.name] for node in self.first.values() if node.twin_of]
        options |= {"sequence": "id", "time": "t"} if self.steps > 1 else {}
        options |= {"hidden": self.hidden, "given": self.given, "fixed": self.fixed}
        return pk.fit_network(model, self.frame, cpds=cpds, tied=tied, **{"weights": "w"} | options)


def parameters_of(fit):
    """By (name, whether it is the later table, the parents' states, state, term)."""
    found = {}
    for title, line in pd.concat([fit.summary().assign(term=None), fit.coefficients()]).iterrows():
        conditions = re.findall(r"(previous )?(\w+)=(\d)", title.partition(" | ")[2])
        parents = frozenset(((name, int(bool(lag))), int(at)) for lag, name, at in conditions)
        variable = line["variable"]
        name, step = (variable, None) if isinstance(variable, str) else variable
        is_later = any(lag for (_, lag), _ in parents) if step is None else step == 1
        term = line["term"] if isinstance(line["term"], str) else None
        found[name, is_later, parents, line["state"], term] = line["estimate"], title
    return {key: own[0] for key, own in found.items()}, {key: own[1] for key, own in found.items()}


def term_values(study, term, step):
    values = np.ones(len(study.weights))
    for part in term.split(":"):
        if part == "g[T.b]":
            values = values * (study.column("g", step) == "b")
        elif part != "Intercept":
            values = values * study.column(part, step)
    return values


def shows_exact(study, name, step):
    """By case, whether the step observes what only an exact state of the node can give."""
    exact = list(study.later[name].form.exact)
    shows = np.isin(study.column(name, step), exact)
    for child in (study.node(other, 1) for other in study.discrete):
        if (name, 0) in child.parents and not isinstance(child.form, pk.Rates):
            by_others = np.delete(child.table, exact, child.parents.index((name, 0)))
            signs = np.flatnonzero(by_others.reshape(-1, by_others.shape[-1]).sum(axis=0) == 0)
            shows |= np.isin(study.column(child.name, step), signs)
    return shows


def table_at(study, parameters, name, step):
    """(case, parents..., state). A numeric node's one state has the density of its value."""
    node, cases = study.node(name, step), len(study.weights)
    owner = name, node is study.later.get(name)
    is_rate = isinstance(node.form, pk.Rates)
    states = [None] if node.is_numeric else range(node.table.shape[-1])
    linear, spreads = np.zeros((2, cases, *node.table.shape[:-1], len(states)))
    is_listed = np.zeros(linear.shape[1:], bool)
    for (*own, conditions, state, term), value in parameters.items():
        if tuple(own) == owner:
            cell = (*(dict(conditions)[parent] for parent in node.parents), states.index(state))
            is_listed[cell] = True
            if term == "sd":
                spreads[:, *cell] = value
            else:
                linear[:, *cell] += value * term_values(study, term or "Intercept", step - is_rate)
    if node.form is None:
        return linear
    if isinstance(node.form, pk.Logit):
        return special.softmax(np.where(node.table > 0, linear, -np.inf), axis=-1)
    by_case = (cases, *[1] * node.table.ndim)
    if node.is_numeric:
        values = study.column(name, step).reshape(by_case)
        if isinstance(node.form, pk.Normal):
            return np.where(np.isnan(values), 1, stats.norm.pdf(values, linear, spreads))
        return np.where(np.isnan(values), 1, stats.poisson.pmf(values, np.exp(linear)))
    origin = 1 + node.parents.index((name, 1))
    rates = np.moveaxis(np.exp(linear) * is_listed, origin, -2)
    elapsed = (study.column("t", step) - study.column("t", step - 1)).reshape(by_case)
    moves = linalg.expm((rates - np.eye(len(states)) * rates.sum(axis=-1)[..., None]) * elapsed)
    before = np.any([shows_exact(study, name, earlier) for earlier in range(step)], axis=0)
    enters = (shows_exact(study, name, step) & ~before).reshape(by_case)
    moves = np.where(enters & np.isin(states, node.form.exact), moves @ rates, moves)
    return np.moveaxis(moves, -2, origin)


def joint(study, parameters):
    """With the evidence entered: an axis for the case, and one for each (step, discrete name)."""
    axes = {key: 1 + at for at, key in enumerate(product(range(study.steps), study.discrete))}
    operands = []
    for step, name in product(range(study.steps), study.first):
        node = study.node(name, step)
        above = [axes[step - lag, parent] for parent, lag in node.parents]
        if node.is_numeric:
            operands += [table_at(study, parameters, name, step)[..., 0], [0, *above]]
            continue
        seen = study.column(name, step)[:, None]
        fits = np.isnan(seen) | (seen == np.arange(node.table.shape[-1]))
        operands += [1.0 * fits, [0, axes[step, name]]]
        if name not in study.given:
            operands += [table_at(study, parameters, name, step), [0, *above, axes[step, name]]]
    return np.einsum(*operands, [0, *axes.values()], optimize="greedy"), axes


def log_likelihoods(study, parameters):
    masses, _ = joint(study, parameters)
    return np.log(masses.reshape(len(masses), -1).sum(axis=1))


def beliefs(study, parameters, name):
    """(row of the frame, state)"""
    masses, axes = joint(study, parameters)
    by_step = [
        np.einsum(masses, range(masses.ndim), [0, axes[s, name]]) for s in range(study.steps)
    ]
    found = np.stack(by_step, axis=1).reshape(len(study.grid), -1)[study.grid["is_row"]]
    return found / found.sum(axis=1, keepdims=True)


def random_study(rng, steps):
    """Up to three discrete nodes, one or two numeric ones, and perhaps a tied twin of a leaf."""
    cards = dict(zip("abc", rng.integers(2, 4, rng.integers(1, 4)).tolist(), strict=False))
    study = Study({}, {}, steps)

    def some(candidates):
        return [candidates[at] for at in rng.permutation(len(candidates))[: rng.integers(3)]]

    def node(name, parents, form):
        shape = [*(cards[parent] for parent, _ in parents), cards.get(name, 2)]
        table = rng.random(shape) + 0.1
        if name in cards and rng.random() < 0.4:
            table *= (rng.random(shape) < 0.7) | (table == table.max(axis=-1, keepdims=True))
        return Node(name, parents, table / table.sum(axis=-1, keepdims=True), form)

    def perhaps_a_logit():
        return pk.Logit(rng.choice(FORMULAS).item()) if rng.random() < 0.5 else None

    for name, card in cards.items():
        beside = some([(other, 0) for other in study.first])
        study.first[name] = node(name, beside, perhaps_a_logit())
        if steps > 1 and rng.random() < 0.7:
            lagged = [(name, 1), *some([(other, 1) for other in cards if other != name])[:1]]
            form = random_rates(rng, card) if rng.random() < 0.5 else perhaps_a_logit()
            study.later[name] = node(name, [*lagged, *beside], form)
    if steps > 1 and not study.later:
        study.later["a"] = node("a", [("a", 1)], random_rates(rng, cards["a"]))
    for name in "yz"[: rng.integers(1, 3)]:
        form = [pk.Normal, pk.Poisson][rng.integers(2)](rng.choice(FORMULAS).item())
        study.first[name] = node(name, some([(other, 0) for other in cards]), form)
    if rng.random() < 0.3:
        study.first["twin"] = replace(study.first["y"], name="twin", twin_of="y")

    for name in cards:
        tables = [study.node(name, step) for step in (0, 1)]
        is_plain, role = not any(own.form for own in tables), rng.random()
        has_child = any((name, 0) in other.parents for other in study.first.values())
        if role < 0.4 and has_child and not getattr(tables[1].form, "exact", ()):
            study.hidden.append(name)
        elif role < 0.6 and is_plain and not any(own.parents for own in tables):
            study.given.append(name)
        elif role < 0.8 and is_plain:
            study.fixed.append(name)
    study.grid = random_grid(study, rng, cases=40 // steps + 5)
    return study


def random_rates(rng, card):
    exact = [card - 1] if rng.random() < 0.5 else []
    moves = [(i, j) for i, j in product(range(card), repeat=2) if i != j and i not in exact]
    moves = [moves[at] for at in rng.permutation(len(moves))[: rng.integers(1, 5)]]
    if rng.random() < 0.5:
        return pk.Rates(moves, rng.choice(FORMULAS).item(), exact=exact)
    return pk.Rates({move: rng.choice(FORMULAS).item() for move in moves}, exact=exact)


def random_grid(study, rng, cases):
    """Cases that the zeros and the moves allow. Some end early, and some skip a step."""
    is_continuous = any(isinstance(node.form, pk.Rates) for node in study.later.values())
    is_steady, rows = rng.random() < 0.4, []
    may_skip = is_steady and not (is_continuous or study.given)
    for case in range(cases):
        weight, length = rng.integers(1, 4), rng.integers(min(2, study.steps), study.steps + 1)
        time, before = 0.0, {}
        for step in range(study.steps):
            if not (step and is_steady):
                covariates = {"u": rng.normal(), "v": rng.integers(4), "g": "ab"[rng.integers(2)]}
            now = {}
            for name in study.first:
                now[name] = random_value(study.node(name, step), [now, before], rng)
            is_skipped = may_skip and 0 < step < length - 1 and rng.random() < 0.5
            is_row = step < length and not is_skipped
            seen = {}
            for name, value in now.items():
                is_exact = value in getattr(study.node(name, 1).form, "exact", ())
                is_seen = is_row and name not in study.hidden and (is_exact or rng.random() < 0.8)
                seen[name] = value if is_seen or name in study.given else np.nan
            rows.append({"id": case, "t": time, "w": weight, "is_row": is_row} | covariates | seen)
            time, before = time + (rng.exponential() + 0.01 if is_continuous else 1), now
    return pd.DataFrame(rows).astype(dict.fromkeys(study.first, float))


def random_value(node, by_lag, rng):
    above = tuple(by_lag[lag][parent] for parent, lag in node.parents)
    if isinstance(node.form, pk.Normal):
        return rng.normal(sum(above))
    if isinstance(node.form, pk.Poisson):
        return rng.poisson(1 + sum(above))
    if isinstance(node.form, pk.Rates):
        state = by_lag[1][node.name]
        return rng.choice([state, *(to for origin, to in node.form.moves if origin == state)])
    return rng.choice(node.table.shape[-1], p=node.table[above])
