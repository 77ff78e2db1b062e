"""Brute force, straight from the definitions. Nothing here uses pgmkit."""

import itertools
import math
from collections import defaultdict
from fractions import Fraction

import networkx as nx
import numpy as np
from scipy.special import gammaln, logsumexp


def powerset(items):
    items = list(items)
    return (set(c) for k in range(len(items) + 1) for c in itertools.combinations(items, k))


def all_dags(n):
    pairs = list(itertools.combinations(range(n), 2))
    for turns in itertools.product((0, 1, -1), repeat=len(pairs)):
        dag = nx.empty_graph(n, nx.DiGraph)
        dag.add_edges_from(pair[::turn] for pair, turn in zip(pairs, turns, strict=True) if turn)
        if nx.is_directed_acyclic_graph(dag):
            yield dag


def all_graphs(n):
    for edges in powerset(itertools.combinations(range(n), 2)):
        graph = nx.empty_graph(n)
        graph.add_edges_from(edges)
        yield graph


def bare(model):
    """The same nodes and edges as a plain networkx graph."""
    graph = nx.DiGraph() if model.is_directed() else nx.Graph()
    graph.add_nodes_from(model.nodes)
    graph.add_edges_from(model.edges)
    return graph


def edge_set(graph):
    return {frozenset(edge) for edge in graph.edges}


def is_active(graph, trail, given):
    linked = all(graph.has_edge(a, b) or graph.has_edge(b, a) for a, b in itertools.pairwise(trail))
    if not linked or len(set(trail)) < len(trail):
        return False
    for before, node, after in zip(trail, trail[1:], trail[2:], strict=False):
        if graph.is_directed() and graph.has_edge(before, node) and graph.has_edge(after, node):
            if not ({node} | nx.descendants(graph, node)) & set(given):
                return False
        elif node in given:
            return False
    return True


def separated(graph, xs, ys, given):
    skeleton = nx.Graph(bare(graph))
    trails = (t for x in xs for y in ys for t in nx.all_simple_paths(skeleton, x, [y]))
    return not any(is_active(graph, trail, given) for trail in trails)


def pair_statements(nodes):
    for x, y in itertools.combinations(nodes, 2):
        for given in powerset(node for node in nodes if node not in (x, y)):
            yield x, y, frozenset(given)


def separations(graph, nodes=None):
    """Every true statement about a pair, which between them determine all the others."""
    nodes, graph = list(graph) if nodes is None else nodes, bare(graph)
    skeleton = nx.Graph(graph)
    trails = {
        (x, y): sorted(nx.all_simple_paths(skeleton, x, [y]), key=len)
        for x, y in itertools.combinations(nodes, 2)
    }
    return frozenset(
        (x, y, z)
        for x, y, z in pair_statements(nodes)
        if not any(is_active(graph, trail, z) for trail in trails[x, y])
    )


def sides(assertion):
    return assertion.event1, assertion.event2, assertion.event3


class Joint:
    """The full joint table of a pgmpy model or factor, in exact fractions."""

    def __init__(self, source):
        factors = getattr(source, "cpds", None) or getattr(source, "factors", None) or [source]
        self.states = {}
        for factor in factors:
            for node in factor.variables:
                self.states.setdefault(node, factor.state_names[node])
        self.nodes = list(self.states)
        self.weights = {}
        for states in itertools.product(*self.states.values()):
            named = dict(zip(self.nodes, states, strict=True))
            self.weights[states] = math.prod(Fraction(entry(f, named)) for f in factors)

    def rows(self, evidence=None, likelihoods=()):
        for states, weight in self.weights.items():
            named = dict(zip(self.nodes, states, strict=True))
            if all(
                named[node] in wanted if isinstance(wanted, set) else named[node] == wanted
                for node, wanted in (evidence or {}).items()
            ):
                yield named, weight * math.prod(Fraction(entry(f, named)) for f in likelihoods)

    def mass(self, evidence=None, likelihoods=()):
        return sum(weight for _, weight in self.rows(evidence, likelihoods))

    def marginal(self, nodes, evidence=None, likelihoods=()):
        table = dict.fromkeys(itertools.product(*(self.states[node] for node in nodes)), 0)
        for named, weight in self.rows(evidence, likelihoods):
            table[tuple(named[node] for node in nodes)] += weight
        total = sum(table.values())
        return {states: weight / total for states, weight in table.items()}

    def independent(self, xs, ys, given):
        xs, ys, given = list(xs), list(ys), list(given)
        xz, yz, z = (self.marginal(side + given) for side in (xs, ys, []))
        i, j = len(xs), len(xs) + len(ys)
        return all(
            math.isclose(p * z[at[j:]], xz[at[:i] + at[j:]] * yz[at[i:]], rel_tol=1e-10)
            for at, p in self.marginal(xs + ys + given).items()
        )

    def independencies(self, nodes):
        return frozenset(s for s in pair_statements(nodes) if self.independent(s[:1], s[1:2], s[2]))

    def has_imap(self, graph):
        """Whether every separation of sets in the graph is an independence here."""
        pairs = separations(graph)
        for roles in itertools.product("xyz-", repeat=len(self.nodes)):
            xs, ys, zs = (
                [n for n, r in zip(self.nodes, roles, strict=True) if r == s] for s in "xyz"
            )
            apart = (
                (x, y, frozenset(zs)) in pairs or (y, x, frozenset(zs)) in pairs
                for x in xs
                for y in ys
            )
            if xs and ys and all(apart) and not self.independent(xs, ys, zs):
                return False
        return True


def entry(factor, named):
    at = tuple(factor.state_names[node].index(named[node]) for node in factor.variables)
    return float(factor.values[at])


def log(fraction):
    fraction = Fraction(fraction)
    return math.log(fraction.numerator) - math.log(fraction.denominator) if fraction else -math.inf


def assert_same_distribution(actual, expected):
    wanted = Joint(expected)
    found = Joint(actual).marginal(wanted.nodes)
    for states, p in wanted.marginal(wanted.nodes).items():
        np.testing.assert_allclose(float(found[states]), float(p), rtol=1e-9, atol=1e-300)


def colliders(dag):
    return {
        (frozenset(pair), child)
        for child in dag
        for pair in itertools.combinations(dag.predecessors(child), 2)
    }


def pattern(dag):
    skeleton = edge_set(dag)
    return frozenset(skeleton), frozenset(c for c in colliders(dag) if c[0] not in skeleton)


def moral(graph):
    return nx.moral_graph(bare(graph)) if graph.is_directed() else bare(graph)


def is_chordless_cycle(graph, cycle):
    ring = {frozenset(pair) for pair in itertools.pairwise([*cycle, cycle[0]])}
    return len(set(cycle)) == len(cycle) >= 4 and edge_set(graph.subgraph(cycle)) == ring


def filled_by(graph, order):
    graph = graph.copy()
    for i, node in enumerate(order):
        graph.add_edges_from(itertools.combinations(set(graph[node]) - set(order[:i]), 2))
    return graph


def is_minimal_imap(graph, truth, nodes):
    def is_imap(candidate):
        return separations(candidate, nodes) <= truth

    plain = bare(graph)
    return is_imap(plain) and not any(
        is_imap(nx.restricted_view(plain, [], [e])) for e in plain.edges
    )


def frozen(statement):
    return tuple(map(frozenset, statement))


def both_ways(statement):
    x, y, z = frozen(statement)
    return {(x, y, z), (y, x, z)}


def apply_rule(rule, first, second=None):
    """What one rule gives, as the textbook states it."""
    x, y, z = first
    if rule in ("decomposition", "weak union"):
        parts = (frozenset(w) for w in powerset(y) if w and w != y)
        return {(x, y - w, z | w if rule == "weak union" else z) for w in parts}
    same, w, wider = second
    if rule == "contraction":
        return {(x, y | w, z)} if same == x and wider == z | y else set()
    assert rule == "intersection"
    return {(x, y | w, z - w)} if same == x and w <= z and wider == (z - w) | y else set()


def brute_closure(premises, positive):
    known = set().union(*map(both_ways, premises))
    waiting = list(known)
    for new in waiting:
        found = apply_rule("decomposition", new) | apply_rule("weak union", new)
        for old in [old for old in known if old[0] == new[0]]:
            for rule in ["contraction", "intersection"][: 1 + positive]:
                found |= apply_rule(rule, new, old) | apply_rule(rule, old, new)
        found = set().union(*map(both_ways, found)) - known
        known |= found
        waiting += found
    return known


def row_mass(cards, scopes, tables, row):
    states = [range(card) if code < 0 else [code] for card, code in zip(cards, row, strict=True)]
    return sum(
        math.prod(
            table[tuple(at[v] for v in scope)] for scope, table in zip(scopes, tables, strict=True)
        )
        for at in itertools.product(*states)
    )


def in_fractions(tables):
    return [np.vectorize(Fraction, otypes=[object])(table) for table in tables]


def differences(cards, scopes, tables, rows, weights):
    """The mass is linear in each entry, so a finite difference is its derivative exactly."""
    tables, slopes = in_fractions(tables), []
    counted = {}
    for row, weight in zip(map(tuple, rows), weights, strict=True):
        counted[row] = counted.get(row, 0) + Fraction(weight)
    masses = {row: row_mass(cards, scopes, tables, row) for row in counted}
    for table in tables:
        for at in np.ndindex(table.shape):
            table[at] += 1
            slopes.append(
                sum(
                    w * (row_mass(cards, scopes, tables, row) / masses[row] - 1)
                    for row, w in counted.items()
                )
            )
            table[at] -= 1
    return slopes


def masses_after_moving(model, joint, line, value, question, known):
    """N and D, with one entry set to a value and the rest of its row making room."""
    cpd = model.get_cpds(line.variable)
    context = dict(zip(cpd.variables[1:], line.given, strict=True))
    states = cpd.state_names[line.variable]
    row = {s: Fraction(entry(cpd, context | {line.variable: s})) for s in states}
    rest = sum(p for s, p in row.items() if s != line.state)
    moved = {
        s: (1 - value) * (p / rest if rest else Fraction(1, len(row) - 1)) for s, p in row.items()
    }
    moved[line.state] = value
    totals = [0, 0]
    for named, _ in joint.rows(known[0]):
        weight = math.prod(
            Fraction(entry(f, named)) for f in [*model.cpds, *known[1]] if f is not cpd
        )
        is_moved = context.items() <= named.items()
        weight *= moved[named[line.variable]] if is_moved else Fraction(entry(cpd, named))
        totals = [totals[0] + weight * (named[question[0]] == question[1]), totals[1] + weight]
    return totals


def masses_and_shares(cards, factors, codes):
    """Each row's log mass, and the posterior of each entry of each (scope, logs by row)."""
    joint = np.array(list(itertools.product(*map(range, cards))))
    fits = ((codes[:, None] < 0) | (codes[:, None] == joint)).all(axis=2)
    terms = np.where(fits, 0, -np.inf)
    for scope, logs in factors:
        terms = terms + logs[:, *joint.T[scope]]
    masses = logsumexp(terms, axis=1)
    shares = [np.zeros(logs.shape) for _, logs in factors]
    for (scope, _), share in zip(factors, shares, strict=True):
        np.add.at(share, (slice(None), *joint.T[scope]), np.exp(terms - masses[:, None]))
    return masses, shares


def over_all_paths(frame, first, moves, answers, logs):
    """Each sequence's log probability. The arrays are logs, and those by row follow the frame."""
    found = []
    for _, rows in frame.reset_index(drop=True).groupby("id"):
        row_at = dict(zip(rows["t"] - rows["t"].min(), rows.index, strict=True))
        paths = np.array(list(itertools.product(range(len(first)), repeat=max(row_at) + 1))).T
        terms = first[paths[0]]
        for step, states in enumerate(paths):
            if step:
                terms = (
                    terms
                    + (moves[row_at[step]] if moves.ndim == 3 else moves)[paths[step - 1], states]
                )
            if (row := row_at.get(step)) is not None:
                seen = rows.loc[row, "y"]
                terms = (
                    terms
                    + logs[row, states]
                    + (0 if np.isnan(seen) else answers[row, states, int(seen)])
                )
        found.append(logsumexp(terms))
    return np.array(found)


def errors_by_brute_force(fit, frame, table_of, prior=0):
    """By node, for a class model. The parameters are all but the last entry of each row."""
    tables = {name: fit.network.get_cpds(name).values.T for name in set(table_of.values())}
    cells = [
        (name, at) for name in sorted(tables) for at in np.ndindex(tables[name][..., 1:].shape)
    ]
    counted = frame.fillna(-1).astype(int).value_counts().reset_index()

    def objective(shift):
        moved = {name: table.copy() for name, table in tables.items()}
        for (name, at), step in zip(cells, shift, strict=True):
            moved[name][at] += step
            moved[name][(*at[:-1], -1)] -= step
        joint = moved["z"][:, None]
        for node in frame:
            table = np.eye(2) if node == "z" else moved[table_of[node]]
            joint = joint * np.c_[table, [1, 1]][:, counted[node]]
        logs = sum(np.log(table).sum() for table in moved.values())
        return np.log(joint.sum(axis=0)) @ counted["count"].to_numpy() + prior * logs

    steps = 1e-4 * np.eye(len(cells))
    hessian = [
        [objective(a + b) - objective(a - b) - objective(b - a) + objective(-a - b) for a in steps]
        for b in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(-np.array(hessian) / 4e-8)))
    return dict(zip(cells, errors, strict=True))


def best_of_200_starts(answers, labels, count, rng):
    """Plain EM for binary items, from all the starts at once."""
    answers = np.hstack([answers, 1 - answers])
    is_allowed = np.isnan(labels) | (labels == np.arange(count)[:, None])
    beliefs = rng.dirichlet([0.3] * count, (200, len(labels))).swapaxes(1, 2)
    for _ in range(80):
        totals = (beliefs + 1e-100).sum(axis=2, keepdims=True)
        logs = np.log((beliefs + 1e-100) @ answers / totals) @ answers.T
        joint = np.exp(logs) * totals / len(labels) * is_allowed
        beliefs = joint / joint.sum(axis=1, keepdims=True)
    return np.log(joint.sum(axis=1)).sum(axis=1).max()


def sequence_probability(a, b, flips):
    """By the chain rule, in exact arithmetic."""
    weights, result = [Fraction(b), Fraction(a)], Fraction(1)
    for flip in flips:
        result *= weights[flip] / sum(weights)
        weights[flip] += 1
    return result


def chain_mixture(rows, priors):
    """The chain's exact posterior: the mean and sd of each entry, over every completion."""
    options = [
        itertools.product(*([0, 1] if cell is None else [cell] for cell in row)) for row in rows
    ]
    logs, moments = [], []
    for completion in itertools.product(*options):
        alphas = [np.array(priors[node], float) for node in "abc"]
        for a, b, c in completion:
            alphas[0][a] += 1
            alphas[1][a, b] += 1
            alphas[2][b, c] += 1
        alpha = np.vstack(alphas)
        total = alpha.sum(axis=1, keepdims=True)
        logs.append(gammaln(alpha).sum() - gammaln(total).sum())
        moments.append([alpha / total, alpha * (alpha + 1) / (total * (total + 1))])
    first, second = np.average(moments, axis=0, weights=np.exp(logs))
    return first.ravel(), np.sqrt(second - first**2).ravel()


def exact_means(families, cards, rows, priors, table_of=None):
    """By node, the posterior mean of its CPD. A row is a dict, which leaves out its gaps.

    ``priors`` has a table of pseudo-counts for each node that ``table_of`` does not tie to another.
    """
    table_of = {node: node for node in families} | (table_of or {})
    cells = [(name, at) for name, prior in priors.items() for at in np.ndindex(np.shape(prior))]
    digit = {cell: 256**place for place, cell in enumerate(cells)}
    ways = {0: 1}  # from the counts, as one number, to how many completions give them
    for row in rows:
        options = ([row[node]] if node in row else range(cards[node]) for node in families)
        filled = [dict(zip(families, full, strict=True)) for full in itertools.product(*options)]
        steps = [
            sum(
                digit[table_of[n], tuple(full[m] for m in family)] for n, family in families.items()
            )
            for full in filled
        ]
        later = defaultdict(int)
        for (counts, number), step in itertools.product(ways.items(), steps):
            later[counts + step] += number
        ways = later
    packed = b"".join(counts.to_bytes(len(cells), "little") for counts in ways)
    counts = np.frombuffer(packed, np.uint8).reshape(len(ways), -1)
    logs, means = np.log(np.array(list(ways.values()), float)), {}
    for name, prior in priors.items():
        columns = [place for place, cell in enumerate(cells) if cell[0] == name]
        alpha = counts[:, columns].reshape(-1, *np.shape(prior)) + np.array(prior, float)
        by_row = gammaln(alpha).sum(-1) - gammaln(alpha.sum(-1))
        logs += by_row.reshape(len(ways), -1).sum(1)
        means[name] = alpha / alpha.sum(-1, keepdims=True)
    weights = np.exp(logs - logs.max())
    return {node: np.average(means[table_of[node]], 0, weights) for node in families}


def largest_error(summary, means):
    """Of a summary's means, in units of their stated errors."""
    lines = summary.itertuples()
    exact = [means[line.variable][tuple(map(int, [*line.given, line.state]))] for line in lines]
    return float((abs(summary["mean"] - exact) / summary["mcse"]).max())


class EveryPath:
    """For a two-slice model that has ``names`` and their ``cards``, ``parents`` and ``tables``."""

    def paths(self, steps):
        """The mass of each path that fits what was seen."""
        cells = [(name, t) for t in range(len(steps)) for name in self.names]
        states = [[steps[t][n]] if n in steps[t] else range(self.cards[n]) for n, t in cells]
        for choice in itertools.product(*states):
            path = dict(zip(cells, choice, strict=True))
            yield path, math.prod(Fraction(self.tables[node][at]) for node, at in self.picks(path))

    def picks(self, path):
        for name, t in path:
            node, shift = (name, min(t, 1)), max(t - 1, 0)
            yield node, tuple(path[n, s + shift] for n, s in [*self.parents[node], node])


class Cases:
    """A pgmpy model's answers for one case at a time, from the whole joint table of its cells.

    A case is a list of steps, each a dict of what it observes; a row is a case of one step. A cell
    is (name, step). The names in ``given`` are conditioned on.
    """

    def __init__(self, model, given=(), in_time=False):
        self.given, self.states, self.factors = set(given), {}, []
        for factor in getattr(model, "cpds", None) or model.factors:
            nodes = [tuple(node) if in_time else (node, 0) for node in factor.variables]
            names = [list(factor.state_names[node]) for node in factor.variables]
            orders = [
                list(map(own.index, self.states.setdefault(name, own)))
                for (name, _), own in zip(nodes, names, strict=True)
            ]
            if not (model.is_directed() and nodes[0][0] in self.given):
                self.factors.append((nodes, factor.values[np.ix_(*orders)]))

    def cells(self, steps):
        return [(name, step) for step in range(len(steps)) for name in self.states]

    def masses(self, steps):
        """With an axis for each cell, and zeros wherever the case saw something else."""
        cells = self.cells(steps)
        grid = dict(zip(cells, np.indices([len(self.states[n]) for n, _ in cells]), strict=True))
        masses = np.ones(grid[cells[0]].shape)
        for step, seen in enumerate(steps):
            for nodes, values in self.factors:
                if nodes[0][1] == min(step, 1):
                    masses *= values[tuple(grid[n, s + max(step - 1, 0)] for n, s in nodes)]
            for name, state in seen.items():
                masses *= grid[name, step] == self.states[name].index(state)
        return masses

    def log_likelihood(self, steps):
        conditions = [{name: seen[name] for name in self.given} for seen in steps]
        return log(self.masses(steps).sum() / self.masses(conditions).sum())

    def belief(self, steps, name, step):
        masses = np.moveaxis(self.masses(steps), self.cells(steps).index((name, step)), 0)
        shares = masses.reshape(len(masses), -1).sum(axis=1) / masses.sum()
        return dict(zip(self.states[name], shares, strict=True))

    def drawn(self, rng, steps):
        """A completion of the case."""
        masses = self.masses(steps)
        chosen = rng.choice(masses.size, p=masses.ravel() / masses.sum())
        at = dict(zip(self.cells(steps), np.unravel_index(chosen, masses.shape), strict=True))
        return [{n: own[at[n, t]] for n, own in self.states.items()} for t in range(len(steps))]
