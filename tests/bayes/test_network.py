import math
import pickle
from collections import Counter
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pgmkit as pk

EDGE = nx.DiGraph([("a", "b")])
SMALL = pd.DataFrame({"a": list("xxxy"), "b": list("uuvv")}, index=[10, 11, 12, 13])
NODES = [0, "b", ("c", 1), 2.5]
STATES = [0, "s", ("t",)]


@st.composite
def problems(draw):
    """A DAG with mixed names, some rows, and a prior."""
    nodes = draw(st.permutations(NODES))[: draw(st.integers(1, 4))]
    dag = nx.DiGraph()
    dag.add_nodes_from(nodes)
    dag.add_edges_from(
        (a, b) for i, a in enumerate(nodes) for b in nodes[i + 1 :] if draw(st.booleans())
    )
    rows = draw(
        st.lists(st.tuples(*[st.sampled_from(STATES)] * len(nodes)), min_size=1, max_size=12)
    )
    frame = pd.DataFrame(
        rows, columns=pd.Index(nodes, dtype=object, tupleize_cols=False), dtype=object
    )
    prior = draw(st.sampled_from([{}, {"prior": 0.01}, {"equivalent_sample_size": 5}]))
    return dag, frame, prior


def entries(network):
    """Every CPD entry, under a key that no order of parents or states can change."""
    found = {}
    for cpd in network.cpds:
        for at in np.ndindex(cpd.values.shape):
            cell = [(v, cpd.state_names[v][i]) for v, i in zip(cpd.variables, at, strict=True)]
            found[cell[0], frozenset(cell[1:])] = cpd.values[at]
    return found


def assert_same(one, other):
    assert entries(one.mean_network()) == pytest.approx(entries(other.mean_network()))
    assert one.log_evidence == pytest.approx(other.log_evidence)
    assert (one.rows, one.dropped_rows) == (other.rows, other.dropped_rows)


@given(problems())
def test_means_and_evidence_follow_from_predicting_one_row_at_a_time(problem):
    dag, frame, prior = problem
    rows = [dict(zip(frame.columns, row, strict=True)) for row in frame.values]
    states = {node: {row[node] for row in rows} for node in dag}
    seen = Counter()

    def predict(node, state, given):
        size = math.prod(len(states[n]) for n in [node, *dag.pred[node]])
        pseudo = 5 / size if "equivalent_sample_size" in prior else prior.get("prior", 1)
        total = sum(seen[(node, other), given] + pseudo for other in states[node])
        return (seen[(node, state), given] + pseudo) / total

    log_evidence = 0.0
    for row, node in product(rows, dag):
        above = frozenset((parent, row[parent]) for parent in dag.pred[node])
        log_evidence += math.log(predict(node, row[node], above))
        seen[(node, row[node]), above] += 1
    fit = pk.network_posterior(dag, frame, **prior)
    assert fit.log_evidence == pytest.approx(log_evidence)
    assert {node: set(own) for node, own in fit.states.items()} == states
    for (own, above), mean in entries(fit.mean_network()).items():
        assert mean == pytest.approx(predict(*own, above))


@given(problems(), st.integers(1, 5), st.booleans())
def test_chunks_and_partitions_equal_one_pass(problem, size, declare):
    dag, frame, options = problem
    options = options | ({"states": dict.fromkeys(dag, STATES)} if declare else {})
    whole = pk.network_posterior(dag, frame, **options)
    chunks = [frame.iloc[start : start + size] for start in range(0, len(frame), size)]
    first, *others = (pk.network_posterior(dag, chunk, **options) for chunk in chunks)
    streamed = first
    for chunk in [*chunks[1:], frame.iloc[:0]]:
        streamed = streamed.update(chunk)
    for fit in (streamed, first.combine(*pickle.loads(pickle.dumps(others)))):
        assert_same(fit, whole)
        assert fit.states == whole.states
    assert first.rows == len(chunks[0])


def test_partitions_are_matched_by_name(student):
    frame = pk.CliqueTreeInference(student).sample(200, seed=0)
    turned = {"G": [2, 0, 1], "I": [1, 0], "D": [0, 1], "S": [0, 1], "L": [1, 0]}
    one = pk.network_posterior(student, frame[:80])
    other = pk.network_posterior(nx.DiGraph(student.edges), frame[80:], states=turned)
    assert one.parents["G"] != other.parents["G"]
    assert_same(one.combine(other), pk.network_posterior(student, frame))


def test_evidence_is_pgmpys_bdeu_and_equal_across_equivalent_dags(student):
    from pgmpy.structure_score import BDeu

    frame = pk.CliqueTreeInference(student).sample(500, seed=0)
    edges = [("D", "G"), ("I", "G"), ("G", "L")]
    same, other = nx.DiGraph([*edges, ("S", "I")]), nx.DiGraph([*edges, ("G", "S")])
    for prior in (1, student):
        scores = [
            pk.network_posterior(dag, frame, prior=prior, equivalent_sample_size=7).log_evidence
            for dag in (student, same, other)
        ]
        assert scores[0] == pytest.approx(scores[1], rel=1e-13)
        assert scores[0] > scores[2] + 10
    fit = pk.network_posterior(student, frame, equivalent_sample_size=7)
    assert fit.log_evidence == pytest.approx(BDeu(frame, equivalent_sample_size=7).score(student))
    assert fit.mean_network().check_model()


def test_a_prior_network_is_matched_by_name():
    y = np.array([[[0.9, 0.1], [0.6, 0.4]], [[0.3, 0.7], [0.2, 0.8]]])
    prior = pk.bayesian_network(
        {"z": [0.5, 0.5], "a": [0.25, 0.75], "y": y},
        parents={"y": ["z", "a"]},
        states={"y": ["yes", "no"]},
    )
    frame = pd.DataFrame({"a": [1], "y": ["no"], "z": [0]})
    dag = nx.DiGraph([("a", "y"), ("z", "y")])
    options = {"prior": prior, "equivalent_sample_size": 8, "states": {"y": ["no", "yes"]}}
    before = pk.network_posterior(dag, frame[:0], **options)
    assert entries(before.mean_network()) == pytest.approx(entries(prior))
    # The row z=0, a=1 is worth 8 × 0.5 × 0.75 = 3 rows, and has now seen a fourth.
    expected = entries(prior) | {
        (("y", "yes"), frozenset({("z", 0), ("a", 1)})): 1.8 / 4,
        (("y", "no"), frozenset({("z", 0), ("a", 1)})): 2.2 / 4,
        (("z", 0), frozenset()): 5 / 9,
        (("z", 1), frozenset()): 4 / 9,
        (("a", 0), frozenset()): 2 / 9,
        (("a", 1), frozenset()): 7 / 9,
    }
    assert entries(before.update(frame).mean_network()) == pytest.approx(expected)


def test_a_prior_network_with_zeros():
    prior = pk.bayesian_network({"a": [1, 0], "b": [[0.2, 0.8], [0, 1]]}, parents={"b": "a"})
    frame = pd.DataFrame({"a": [0], "b": [0]})
    fit = pk.network_posterior(prior, frame, prior=prior, equivalent_sample_size=5)
    assert fit.log_evidence == pytest.approx(math.log(0.2))
    assert fit.summary().loc["P(a=1)", ["mean", "sd", "lower", "upper"]].tolist() == [0] * 4
    assert fit.query("a", seed=0).values.tolist() == [[1, 0, 1, 1], [0, 0, 0, 0]]
    with pytest.raises(pk.ImpossibleEvidenceError, match=r"P\(a=1\) at 0.* 1 of the rows"):
        fit.update(frame + 1)
    with pytest.raises(pk.ImpossibleEvidenceError):
        fit.query("b", {"a": 1})


def test_where_states_come_from():
    model = pk.bayesian_network({"a": [0.2, 0.3, 0.5]}, states={"a": ["z", "y", "x"]})
    bare = nx.empty_graph("a", nx.DiGraph)
    plain = pd.DataFrame({"a": ["y", "x"], "unused": None})
    typed = plain.astype({"a": pd.CategoricalDtype(["y", "w", "x"])})
    assert pk.network_posterior(model, typed, states={"a": ["x", "v", "y"]}).states["a"] == tuple(
        "xvy"
    )
    assert pk.network_posterior(model, typed).states["a"] == tuple("zyx")
    assert pk.network_posterior(bare, typed).states["a"] == tuple("ywx")
    assert pk.network_posterior(bare, plain).states["a"] == tuple("xy")
    assert pk.network_posterior(bare, typed).summary().loc["P(a=w)", "mean"] == pytest.approx(1 / 5)


def test_a_model_may_have_outgrown_its_cpds():
    model = pk.bayesian_network({"b": [0.2, 0.3, 0.5]}, states={"b": list("wvu")})
    model.add_edge("a", "b")
    fit = pk.network_posterior(model, SMALL)
    assert (fit.parents["b"], fit.states) == (("a",), {"a": tuple("xy"), "b": tuple("wvu")})


@pytest.mark.parametrize("cards", [(127, 1), (1, 128), (2, 64), (16, 16), (129, 255)])
def test_cells_are_counted_at_the_limits_of_narrow_integers(cards):
    frame = pd.DataFrame(
        [*product(*map(range, cards)), (cards[0] - 1, cards[1] - 1)], columns=["a", "b"]
    )
    expected = np.ones(cards)
    expected[-1, -1] = 2
    for source in (frame, frame.astype("category")):
        assert np.array_equal(pk.network_posterior(EDGE, source).counts["b"], expected)


def test_summary_gives_each_entrys_beta_marginal():
    summary = pk.network_posterior(EDGE, SMALL, states={"b": list("uvw")}).summary(0.9)
    assert len(summary) == 2 + 6
    row, exact = summary.loc["P(b=u | a=x)"], stats.beta(3, 3)
    assert row[["variable", "state", "given", "count"]].tolist() == ["b", "u", ("x",), 2]
    expected = [exact.mean(), exact.std(), *exact.interval(0.9)]
    assert row[["mean", "sd", "lower", "upper"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("empty", [None, np.nan, pd.NA, "", "  "])
@pytest.mark.parametrize("kind", [object, "category"])
def test_an_empty_cell_is_named_or_dropped(empty, kind):
    frame = pd.concat([SMALL, pd.DataFrame({"a": ["y"], "b": [empty]}, ["last"])]).astype(kind)
    before = frame.copy()
    with pytest.raises(pk.InvalidDataError, match="Row 'last', column 'b' is empty"):
        pk.network_posterior(EDGE, frame)
    fit = pk.network_posterior(EDGE, frame, drop_incomplete=True)
    assert (fit.rows, fit.dropped_rows) == (4, 1)
    assert fit.log_evidence == pk.network_posterior(EDGE, SMALL).log_evidence
    assert "(3 incomplete dropped)" in repr(fit.update(frame).combine(fit))
    pd.testing.assert_frame_equal(frame, before)


def test_a_dropped_row_adds_no_state():
    frame = pd.concat([SMALL, pd.DataFrame({"a": ["z"], "b": [None]})])
    assert pk.network_posterior(EDGE, frame, drop_incomplete=True).states["a"] == ("x", "y")


ONE_NODE = pk.bayesian_network({"a": [0.5, 0.5]})
WIDE = nx.DiGraph((parent, "child") for parent in range(40))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"frame": SMALL.rename(columns={"b": "B"})}, pk.UnknownVariableError, "'b'.*mean 'B'"),
        ({"frame": SMALL.values}, pk.InvalidDataError, "DataFrame"),
        ({"frame": SMALL[:0]}, pk.InvalidDataError, "'a'.*states="),
        ({"states": {"b": ["u"]}}, pk.UnknownStateError, "Row 12, column 'b': 'v'"),
        ({"states": {"c": [0]}}, pk.UnknownVariableError, "'c'"),
        ({"states": {"b": ["u", "u"]}}, pk.InvalidModelError, "more than once"),
        ({"states": ["u"]}, pk.InvalidModelError, "dict"),
        ({"dag": nx.DiGraph(["ab", "ba"])}, pk.InvalidModelError, "cycle"),
        ({"dag": nx.Graph(["ab"])}, pk.InvalidModelError, "directed"),
        ({"dag": nx.DiGraph()}, pk.InvalidModelError, "no nodes"),
        ({"prior": 0}, pk.InvalidModelError, "prior.*not 0"),
        ({"prior": "BDeu"}, pk.InvalidModelError, "'BDeu'"),
        ({"equivalent_sample_size": -1}, pk.InvalidModelError, "not -1"),
        ({"prior": 2, "equivalent_sample_size": 1}, pk.InvalidModelError, "not both"),
        ({"prior": ONE_NODE}, pk.InvalidModelError, "needs equivalent_sample_size"),
        ({"prior": ONE_NODE, "equivalent_sample_size": 1}, pk.InvalidModelError, "have 'b'"),
        (
            {"dag": WIDE, "frame": pd.DataFrame({node: [0, 1] for node in WIDE})},
            pk.TooLargeError,
            "TiB.*max_memory.*'child'",
        ),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        pk.network_posterior(**{"dag": EDGE, "frame": SMALL} | arguments)


def test_declared_states_do_not_grow():
    fit = pk.network_posterior(EDGE, SMALL.astype("category"))
    with pytest.raises(pk.UnknownStateError, match="Row 13, column 'a': 'z'"):
        fit.update(SMALL.replace("y", "z"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prior": 2}, "different priors on 'a'"),
        ({"dag": EDGE.reverse()}, "parents of 'a'"),
        ({"dag": EDGE.subgraph("a")}, "the node 'b'"),
        ({"states": {"b": list("uvw")}}, "states of 'b'"),
    ],
)
def test_posteriors_of_different_models_do_not_combine(arguments, message):
    other = pk.network_posterior(**{"dag": EDGE, "frame": SMALL} | arguments)
    with pytest.raises(pk.InvalidModelError, match=message):
        pk.network_posterior(EDGE, SMALL).combine(other)


@pytest.mark.parametrize(
    ("variable", "evidence", "exact"),
    [
        ("a", None, stats.beta(4, 3)),
        ("b", {"a": "x"}, stats.beta(2.5, 1.5)),
        # Under BDeu the joint table is one Dirichlet, so queries against the edge are Beta too.
        ("b", None, stats.beta(3, 4)),
        ("a", {"b": "v"}, stats.beta(1.5, 2.5)),
    ],
)
def test_query_has_the_distribution_that_theory_gives(variable, evidence, exact):
    frame = pd.DataFrame({"a": list("xxxyy"), "b": list("uuvvv")})
    fit = pk.network_posterior(EDGE, frame, equivalent_sample_size=2)
    answer = fit.query(variable, evidence, prob=0.8, seed=0, draws=100_000)
    expected = [exact.mean(), exact.std(), *exact.interval(0.8)]
    assert answer.iloc[0].tolist() == pytest.approx(expected, abs=0.005)
    assert answer.index.tolist() == list(fit.states[variable])


@pytest.mark.slow
def test_query_intervals_cover_a_truth_drawn_from_the_prior():
    rng = np.random.default_rng(0)
    dag, states = nx.DiGraph(["ab", "bc"]), {"a": [0, 1], "b": [0, 1, 2], "c": [0, 1]}
    covered = 0
    for _ in range(600):
        a, b, c = rng.dirichlet([1] * 2), rng.dirichlet([1] * 3, 2), rng.dirichlet([1] * 2, 3)
        joint = np.einsum("a,ab,bc->abc", a, b, c)
        cells = np.unravel_index(rng.choice(12, 15, p=joint.ravel()), joint.shape)
        fit = pk.network_posterior(
            dag, pd.DataFrame(dict(zip("abc", cells, strict=True))), states=states
        )
        low, high = fit.query("a", {"c": 1}, prob=0.9, seed=rng, draws=200).values[0, 2:]
        covered += low <= joint[0, :, 1].sum() / joint[:, :, 1].sum() <= high
    # Three standard errors. The benchmark runs enough trials to hold it to 88-92%.
    assert covered / 600 == pytest.approx(0.9, abs=3 * math.sqrt(0.09 / 600))


def test_query_survives_pseudo_counts_whose_draws_underflow():
    states = {"a": ["x", "y"], "b": ["u", "v"]}
    fit = pk.network_posterior(EDGE, SMALL[:0], prior=1e-4, states=states)
    answer = fit.query("a", {"b": "u"}, seed=0)
    assert answer["mean"].tolist() == pytest.approx([0.5, 0.5], abs=0.04)


def test_query_repeats_with_a_seed_and_names_bad_input():
    fit = pk.network_posterior(EDGE, SMALL)
    assert fit.query("a", seed=1).equals(fit.query("a", seed=1))
    assert not fit.query("a", seed=1).equals(fit.query("a", seed=2))
    with pytest.raises(pk.UnknownVariableError, match="'c'"):
        fit.query("c")
    with pytest.raises(pk.UnknownStateError, match="'w'"):
        fit.query("a", {"b": "w"})
    with pytest.raises(pk.InvalidDataError, match="prob"):
        fit.query("a", prob=90)


@pytest.mark.parametrize(("parsed", "text"), [([0, 1], "1"), ([0.5, 1.0], "1"), ([True], "TRUE")])
def test_one_state_is_not_split_by_the_types_of_two_chunks(parsed, text):
    first, second = (pd.DataFrame({"a": own, "b": "u"}) for own in (parsed, [text, "3+"]))
    fit = pk.network_posterior(EDGE, first)
    for join in (
        lambda: fit.update(second),
        lambda: fit.combine(pk.network_posterior(EDGE, second)),
        lambda: pk.network_posterior(EDGE, pd.concat([first, second])),
    ):
        with pytest.raises(pk.InvalidDataError, match=f"'a' has both the text '{text}'.*dtype=str"):
            join()
    declared = pk.network_posterior(EDGE, first, states={"a": [*parsed, text, "3+"]})
    assert declared.update(second).counts["a"].tolist() == [1] * (len(parsed) + 2)


def test_arrow_columns():
    pa = pytest.importorskip("pyarrow")
    holed, nested = (
        pd.DataFrame({"a": [0, 1], "b": pd.arrays.ArrowExtensionArray(pa.array(own))})
        for own in ([1.0, math.nan], [[1], [2]])
    )
    with pytest.raises(pk.InvalidDataError, match="Row 1, column 'b' is empty"):
        pk.network_posterior(EDGE, holed)
    assert pk.network_posterior(EDGE, holed, drop_incomplete=True).states["b"] == (1.0,)
    with pytest.raises(pk.InvalidDataError, match="'b' cannot hold states"):
        pk.network_posterior(EDGE, nested)


def test_too_many_draws_for_a_query():
    with pytest.raises(pk.TooLargeError, match="fewer draws"):
        pk.network_posterior(EDGE, SMALL).query("a", draws=10**13)


def test_a_query_plans_within_the_posteriors_own_memory_limit():
    """A child on each pair of 16 roots has small tables, but joins all the roots in a query."""
    pairs = [(a, b) for a in range(16) for b in range(a)]
    dag = nx.DiGraph((root, f"{a}-{b}") for a, b in pairs for root in (a, b))
    frame = pd.DataFrame({node: [0, 1] for node in dag})
    evidence = {f"{a}-{b}": 0 for a, b in pairs}
    assert len(pk.network_posterior(dag, frame).query(0, evidence, draws=2)) == 2
    with pytest.raises(pk.TooLargeError, match="max_memory"):
        pk.network_posterior(dag, frame, max_memory=100_000).query(0, evidence, draws=2)
