import argparse
import math
import socket

import pytest

from svmrl_ros.bench import sweep as sweeping
from svmrl_ros.bench.sweep import add_sweep_arguments, sweep
from svmrl_ros.errors import InputError


@pytest.mark.parametrize("jobs", [1, 2])
def test_results_come_in_order_with_a_progress_bar(jobs, capsys):
    assert sweep(math.factorial, [5, 3, 4], "factorials", jobs) == [120, 6, 24]
    assert "factorials: 100%" in capsys.readouterr().err


def test_a_dask_cluster_does_the_work():
    distributed = pytest.importorskip("distributed")

    def work(case):
        return case**2, distributed.get_worker().address

    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        results = sweep(work, range(7), "squares", scheduler=cluster.scheduler_address)
        (worker,) = cluster.scheduler.workers
    assert results == [(case**2, worker) for case in range(7)]


def test_a_cluster_without_workers_is_bad_input(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(sweeping, "CONNECT_SECONDS", 1)
    empty = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with empty, pytest.raises(InputError, match="no workers"):
        sweep(abs, [1], "nothing", scheduler=empty.scheduler_address)


def test_a_scheduler_that_does_not_answer_is_bad_input(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(sweeping, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", "nonsense://x", ""):
            with pytest.raises(InputError, match="--scheduler"):
                sweep(abs, [1], "nothing", scheduler=address)


@pytest.mark.parametrize("words", ["--jobs 0", "--jobs two", "--jobs 2 --scheduler x"])
def test_bad_options_are_refused(words):
    parser = argparse.ArgumentParser()
    add_sweep_arguments(parser)
    with pytest.raises(SystemExit, match="2"):
        parser.parse_args(words.split())
