"""Memory, Ctrl-C, forks, and the compiler."""

import itertools
import os
import shutil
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
@pytest.mark.parametrize("method", ["map_query", "sample", "log_partition", "marginals"])
@pytest.mark.parametrize("shape", ["one table", "four joined nodes"])
def test_the_least_limit_that_is_accepted_holds(method, shape):
    rng = np.random.default_rng(0)
    potentials = [(range(20), rng.random([2] * 20))]
    if shape != "one table":
        potentials = [
            (pair, rng.random((110, 110))) for pair in itertools.combinations(range(4), 2)
        ]
    model, arguments = pk.markov_network(potentials), [5] * (method == "sample")
    getattr(pk.CliqueTreeInference(model, max_work=1), method)(*arguments)  # to load the kernels
    for limit in 2**22 * 1.1 ** np.arange(60):
        engine = pk.CliqueTreeInference(model, max_memory=limit, max_work=1)
        tracemalloc.start()
        try:
            getattr(engine, method)(*arguments)
            assert tracemalloc.get_traced_memory()[1] <= 1.25 * limit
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
        import os, signal, threading, numpy as np, pgmkit as pk
        from pgmkit.adapters import toulbar2
        from pgmkit.circuit import circuit
        toulbar2.is_installed = lambda: False
        table, spaces = 1 + np.eye(1500), []
        ring = pk.markov_network([([i, (i + 1) % 4], table) for i in range(4)])
        engine = pk.CliqueTreeInference(ring)
        def interrupted(tasks, *rest, run=circuit.run_tasks):
            spaces.append(tasks[0].args[0])
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            run(tasks, *rest)
        circuit.run_tasks = interrupted
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            engine.map_query()
        except KeyboardInterrupt:
            # The first large step was left unfinished: most of it is still as it was cleared.
            print(np.isinf(spaces[0].values).sum() > 1e6, engine.map_query(evidence={0: 7}))"""
    assert python("-c", script).stdout == "True {1: 7, 2: 7, 3: 7}\n"


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_during_another_threads_first_marginals():
    script = """if True:
        import os, signal, threading, pgmkit as pk
        from pgmkit.inference import solver
        model = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]])])
        inside, forked, compile_ = threading.Event(), threading.Event(), solver.compile_for_reuse
        def stalled(*arguments):
            solver.compile_for_reuse = compile_
            inside.set(), forked.wait()
            return compile_(*arguments)
        solver.compile_for_reuse = stalled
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


@pytest.mark.slow
def test_editing_a_kernel_recompiles_those_that_call_it(tmp_path):
    package = shutil.copytree(
        pk.__path__[0], tmp_path / "pgmkit", ignore=shutil.ignore_patterns("__pycache__")
    )
    script = """if True:
        import numpy as np
        from pgmkit.circuit.kernels.passes import measure_ranges
        from pgmkit.circuit.layout import lay_out_factors
        layout = lay_out_factors([2], [(0,)])
        print(measure_ranges(layout, np.zeros(2), np.ones(2), operations=1e9)[0].tolist())"""
    options = {"cwd": tmp_path, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert python("-c", script, **options).stdout == "[1.0, 1.0]\n"
    callee = package / "circuit" / "kernels" / "arithmetic.py"
    callee.write_text(
        callee.read_text("utf-8").replace("return Range(1.0, 1.0)", "return Range(2.0, 2.0)"),
        "utf-8",
    )
    assert python("-c", script, **options).stdout == "[2.0, 2.0]\n"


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
