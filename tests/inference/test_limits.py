"""Memory, Ctrl-C, forks, and the compiler."""

import itertools
import os
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from processes import python

import pgmkit as pk


def test_a_joint_too_large_is_refused_with_advice():
    chain = pk.markov_network([([i, i + 1], [[2, 1], [1, 2]]) for i in range(6000)])
    with pytest.raises(pk.TooLargeError, match="joint=False"):
        pk.CliqueTreeInference(chain, max_memory=1e8).query(list(chain))


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", ["map_query", "explanations", "sample", "log_partition", "marginals"]
)
@pytest.mark.parametrize("shape", ["one table", "four joined nodes"])
def test_the_least_limit_that_is_accepted_holds(method, shape):
    rng = np.random.default_rng(0)
    potentials = [(range(20), rng.random([2] * 20))]
    if shape != "one table":
        potentials = [
            (pair, rng.random((110, 110))) for pair in itertools.combinations(range(4), 2)
        ]
    model, arguments = pk.markov_network(potentials), [5] * (method in ("explanations", "sample"))
    getattr(pk.CliqueTreeInference(model, max_work=1), method)(*arguments)  # to load the kernels
    for limit in 2**22 * 1.1 ** np.arange(60):
        engine = pk.CliqueTreeInference(model, max_memory=limit, max_work=1)
        tracemalloc.start()
        try:
            getattr(engine, method)(*arguments)
            assert tracemalloc.get_traced_memory()[1] <= 1.1 * limit
            return
        except pk.TooLargeError:
            continue
        finally:
            tracemalloc.stop()
    pytest.fail("No limit was accepted.")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_abandons_the_run_and_the_engine_goes_on():
    script = """if True:
        import os, signal, threading, traceback, numpy as np, pgmkit as pk
        from pgmkit.adapters import toulbar2
        from pgmkit.circuit import contraction
        toulbar2.is_installed = lambda: False
        table = 1 + np.eye(1500)
        ring = pk.markov_network([([i, (i + 1) % 4], table) for i in range(4)])
        engine, run = pk.CliqueTreeInference(ring), contraction._in_logs
        def interrupted(*arguments):
            contraction._in_logs = run
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            return run(*arguments)
        contraction._in_logs = interrupted
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            engine.map_query()
        except KeyboardInterrupt:
            # It came in the middle of a step.
            print("_in_logs" in traceback.format_exc(), engine.map_query(evidence={0: 7}))"""
    assert python("-c", script).stdout == "True {1: 7, 2: 7, 3: 7}\n"


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_during_another_threads_first_marginals():
    script = """if True:
        import os, signal, threading, pgmkit as pk
        from pgmkit.inference import solver
        model = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]])])
        inside, forked, spans_of = threading.Event(), threading.Event(), solver.spans_of
        def stalled(*arguments):
            solver.spans_of = spans_of
            inside.set(), forked.wait()
            return spans_of(*arguments)
        solver.spans_of = stalled
        threading.Thread(target=pk.CliqueTreeInference(model).marginals).start()
        inside.wait()
        if not os.fork():
            signal.alarm(100)
            os._exit(int(pk.CliqueTreeInference(model).marginals()["a"][0] != 0.5))
        forked.set()
        print(os.wait()[1])"""
    assert python("-c", script).stdout == "0\n"


@pytest.mark.slow
def test_small_work_compiles_nothing(tmp_path):
    script = """if True:
        import pgmkit as pk
        ring = pk.markov_network([([i, (i + 1) % 8], [[2, 1], [1, 3]]) for i in range(8)])
        engine = pk.CliqueTreeInference(ring)
        engine.query([0], {4: 0}), engine.marginals(), engine.sample(10)
        print(set(engine.map_query().values()))"""
    assert python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).stdout == "{1}\n"
    assert not list(tmp_path.rglob("*.nbc"))


IN_PARTS = """if True:
    import numpy as np
    from pgmkit.circuit.rows import RowPlanner
    from pgmkit.core.memory import Budget
    from pgmkit.core.tables import Tables
    planner = RowPlanner(Tables([2, 2], [(0, 1)]), Budget(1e6), route=ROUTE)
    for weights in (np.ones(1), np.ones(1, int)):
        scores = planner.lay(np.array([[1, -1]]), weights).scores(np.arange(4.0))
    print(np.exp(scores.log_masses).round(9))"""


@pytest.mark.slow
def test_a_damaged_cache_is_filled_again(tmp_path):
    script = IN_PARTS.replace("ROUTE", "'parts'")
    assert python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).stdout == "[5.]\n"
    (compiled,) = tmp_path.rglob("*.nbc")  # one, whatever the type of the weights
    for path in (compiled, *tmp_path.rglob("*.nbi")):
        path.write_bytes(path.read_bytes()[:30])
        assert python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).stdout == "[5.]\n"
        assert path.stat().st_size > 30


@pytest.mark.slow
def test_a_full_disk_leaves_the_answer(tmp_path):
    full = """if True:
        from numba.core import caching
        def fail(*_):
            raise OSError(28, "No space left on device")
        caching.IndexDataCacheFile.save = fail\n"""
    script = full + IN_PARTS.replace("ROUTE", "'parts'")
    assert python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).stdout == "[5.]\n"


@pytest.mark.slow
@pytest.mark.parametrize("route", ["parts", "listed"])
def test_the_kernels_run_with_numba_switched_off(route):
    script = IN_PARTS.replace("ROUTE", repr(route))
    assert python("-c", script, NUMBA_DISABLE_JIT="1").stdout == "[5.]\n"


def test_sensitivity_of_an_answer_too_small_for_a_float():
    tables = {"a": [1e-200, 1], "b": [[1, 1e-200], [1, 0]]}
    engine = pk.CliqueTreeInference(pk.bayesian_network(tables, parents={"b": ["a"]}))
    table = engine.sensitivity("b", 1)
    assert table.derivative.notna().all()
    assert sorted(table.derivative[table.derivative.abs() > 0.5]) == pytest.approx([-1, 1])


def test_one_class_over_many_features_keeps_to_the_limit():
    count, rng = 3000, np.random.default_rng(0)
    tables = {"c": [0.5, 0.5]} | dict.fromkeys(range(count), np.array([[0.6, 0.4], [0.4, 0.6]]))
    model = pk.bayesian_network(tables, parents={feature: ["c"] for feature in range(count)})
    cells = np.where(rng.random((100, count)) < 0.1, np.nan, rng.integers(2, size=(100, count)))
    engine, frame = pk.CliqueTreeInference(model, max_memory=4e7), pd.DataFrame(cells)
    tracemalloc.start()
    try:
        found = engine.predict_proba(frame, ["c"])["c", 1]
        assert tracemalloc.get_traced_memory()[1] <= 1.25 * 4e7
    finally:
        tracemalloc.stop()
    odds = 1.5 ** np.nansum(2 * cells - 1, axis=1)
    np.testing.assert_allclose(found, odds / (1 + odds))


def test_draws_from_many_states():
    weights = np.arange(20_000.0) % 3
    engine = pk.CliqueTreeInference(pk.bayesian_network({"x": weights / weights.sum()}))
    drawn = engine.sample(30_000, seed=0)["x"].to_numpy(int)
    assert np.bincount(drawn % 3) / 30_000 == pytest.approx([0, 1 / 3, 2 / 3], abs=0.02)
    assert drawn.mean() == pytest.approx(10_000, abs=200)


def test_rows_that_fit_only_in_blocks_get_the_same_answers():
    tables = {0: [0.3, 0.7]} | {i: [[0.9, 0.1], [0.2, 0.8]] for i in range(1, 30)}
    chain = pk.bayesian_network(tables, parents={i: [i - 1] for i in range(1, 30)})
    column = np.arange(200_000) % 2
    found = pk.CliqueTreeInference(chain, max_memory=1e7).predict_proba(
        pd.DataFrame({0: column}), [1]
    )
    np.testing.assert_allclose(found[1, 1], np.where(column, 0.8, 0.1))


def test_a_joint_has_no_more_axes_than_numpy_allows():
    engine = pk.CliqueTreeInference(pk.bayesian_network({i: [1] for i in range(70)}))
    with pytest.raises(pk.TooLargeError, match="joint=False"):
        engine.query(list(range(70)))


def test_a_small_models_marginals_are_planned_once_and_need_no_compiler():
    script = """if True:
        import sys
        import pgmkit as pk
        from pgmkit.circuit.plan import Plan
        ring = pk.markov_network([([i, (i + 1) % 30], [[2, 1], [1, 2]]) for i in range(30)])
        engine = pk.CliqueTreeInference(ring)
        engine.marginals()
        Plan.__init__ = None
        print({engine.marginals({i: 0})[i + 1][0].round(6).item() for i in range(6)})
        print("numba" in sys.modules)"""
    assert python("-c", script).stdout == "{0.666667}\nFalse\n"
