"""ArviZ and PyMC are kept quiet, at no cost to the rest of the process."""

import logging
import subprocess
import sys
import threading

import numpy as np
import pytest

import pgmkit as pk
from pgmkit.adapters.arviz_quiet import quietly


@pytest.mark.parametrize("name", ["an.application", "arviz", "pymc"])
def test_another_threads_records_are_kept_while_a_report_is_saved(tmp_path, caplog, name):
    page, done, sent = pk.report(np.arange(400.0).reshape(4, 100) % 37), threading.Event(), []

    def log():
        while not done.wait(0.002):
            logging.getLogger(name).warning("record")
            sent.append(name)

    thread = threading.Thread(target=log)
    thread.start()
    try:
        page.save(tmp_path / "report.html")
    finally:
        done.set()
        thread.join()
    assert caplog.messages.count("record") == len(sent) > 0


def test_only_this_threads_chatter_is_dropped(caplog):
    logger = logging.getLogger("arviz")
    other = threading.Thread(target=logger.warning, args=["other thread"])
    with quietly():
        logger.warning("chatter")
        logger.error("error")
        logging.getLogger("an.application").warning("own")
        other.start()
        other.join()
    logger.warning("after")
    assert caplog.messages == ["error", "own", "other thread", "after"]


@pytest.mark.slow
def test_nothing_is_logged_or_printed_from_a_cold_start(tmp_path):
    script = """if True:
        import logging, numpy as np, pgmkit as pk
        logging.basicConfig(level=logging.INFO, format="%(name)s: %(message)s")
        logging.getLogger("matplotlib").setLevel(logging.WARNING)  # as it builds its font cache
        coin = pk.beta_posterior(heads=7, tails=3)
        coin.to_pymc()
        pk.report(pk.sample(coin, draws=20, tune=20, chains=1), coin).save("short.html")
        pk.report(np.ones((12, 9))).save("frozen.html")"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
