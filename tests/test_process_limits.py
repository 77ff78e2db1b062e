"""The quotas of a process, a parent that is killed, and a write that fails."""

import importlib.util
import math
import os
import pickle
import subprocess
import sys
import time

import networkx as nx
import numpy as np
import pandas as pd
import psutil
import pytest
from processes import python

import pgmkit as pk
from pgmkit.cli import main
from pgmkit.core import quotas
from pgmkit.core.memory import read_budget

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")


@pytest.fixture
def confine(tmp_path, monkeypatch):
    """Puts this process in made-up control groups, on a machine of eight processors."""

    def confine(memberships, files):
        for name, content in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        monkeypatch.setattr(quotas, "_MEMBERSHIPS", tmp_path / "memberships")
        monkeypatch.setattr(quotas, "_GROUPS", tmp_path)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
        for name in ("_memory_of_the_machine", "_processor_quotas"):
            monkeypatch.setattr(quotas, name, getattr(quotas, name).__wrapped__)

    return confine


@on_linux
@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/", {"memory.max": 2**29, "cpu.max": "250000 100000"}),
        (
            "0::/slurm/job/step",
            {
                "slurm/memory.max": 2**30,
                "slurm/job/memory.max": 2**29,
                "slurm/job/step/memory.max": "max",
                "slurm/cpu.max": "300000 100000",
                "slurm/job/cpu.max": "max 100000",
                "slurm/another/memory.max": 2**20,
            },
        ),
        (
            "5:memory:/docker/unseen\n3:cpuset:/\n2:cpu,cpuacct:/job\n0::/",
            {
                "memory/memory.limit_in_bytes": 2**29,
                "cpu,cpuacct/cpu.cfs_quota_us": -1,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "cpu,cpuacct/job/cpu.cfs_quota_us": 150000,
                "cpu,cpuacct/job/cpu.cfs_period_us": 50000,
            },
        ),
    ],
    ids=["container", "nested", "version 1"],
)
def test_control_groups_set_the_defaults(confine, memberships, files):
    sent = pickle.dumps([read_budget(None), read_budget(1e10, 5)])
    confine(memberships, files)
    assert read_budget(None)[:2] == (2**28, 3)
    assert [budget[:2] for budget in pickle.loads(sent)] == [(2**28, 3), (1e10, 5)]


@on_linux
@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_the_default_fits_in_what_ulimit_has_left(kind):
    script = f"""
import resource
from pgmkit.core.memory import memory_limit
resource.setrlimit(resource.{kind}, (2**31, 2**31))
import numpy as np
held = np.empty(2**30, np.int8)
print(len(np.empty(int(memory_limit(None)), np.int8)))
"""
    assert 2**27 < int(python("-c", script, OPENBLAS_NUM_THREADS="1").stdout) < 2**29


@pytest.mark.slow
def test_a_dask_worker_keeps_to_its_own_limits():
    dd, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "memory_limit": 2**30}
    with (
        distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        distributed.Client(cluster),
    ):
        wide = nx.empty_graph(range(100), nx.DiGraph)
        rows = dd.from_dict({"n": [0]}, npartitions=1).map_partitions(
            lambda _: pd.DataFrame(np.zeros((1_000_000, 100), np.int8)),
            meta=dict.fromkeys(wide, np.int8),
        )
        with pytest.raises(pk.TooLargeError, match=r"the limit is 512\.0 MiB"):
            pk.fit_network(wide, rows)


def test_no_limit_on_memory(student):
    engine = pk.CliqueTreeInference(student, max_memory=math.inf)
    frame = pd.DataFrame({"D": [0, 1, None]})
    assert np.exp(engine.log_likelihood(frame)).tolist() == pytest.approx([0.6, 0.4, 1])
    assert len(engine.sample(3, seed=0)) == len(engine.predict_proba(frame, "G")) == 3
    fit = pk.fit_network(nx.empty_graph("D", nx.DiGraph), frame, max_memory=math.inf)
    assert fit.log_likelihood == pytest.approx(2 * math.log(0.5))


@pytest.mark.skipif(not importlib.util.find_spec("pytoulbar2"), reason="it is an extra")
@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_toulbar2_ends_with_its_parent(tmp_path, ending):
    script = """
import itertools, numpy as np
from pgmkit.adapters.toulbar2 import search
rng, pairs = np.random.default_rng(0), itertools.combinations(range(90), 2)
search([2] * 90, [(pair, rng.normal() * np.eye(2)) for pair in pairs], 1e18, 1e9)
"""

    def soon(condition):
        deadline = time.monotonic() + 60
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.05)
        return condition()

    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment) as parent:
        family = psutil.Process(parent.pid).children
        is_searching = soon(lambda: any(child.cpu_times().user > 0.5 for child in family()))
        children = family()
        getattr(parent, ending)()
    soon(lambda: not any(map(is_running, children)))
    survivors = list(filter(is_running, children))
    for child in survivors:
        child.kill()
    assert is_searching and not survivors and not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch, student):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.chdir(tmp_path)
    with pytest.warns(pk.PgmkitWarning, match="as text"):
        pk.save(student, "student.bif")
    for name in ("report.json", "plot.svg"):
        (tmp_path / name).write_text("precious")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        pk.report(np.random.default_rng(1).normal(size=(4, 100))).save("report.json")
    assert main(["query", "student.bif", "--plot", "plot.svg"]) == 2
    kept = [path.read_text() for path in tmp_path.iterdir() if path.suffix != ".bif"]
    assert kept == ["precious"] * 2
