from ctypes.util import find_library
from pathlib import Path

import pytest

from svmrl_ros.bench.krls_speed import time_updates


def test_without_a_compiler_only_our_time_is_given(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    times = time_updates(sizes=(30, 300), rounds=1)
    assert [(time.size, time.dlib) for time in times] == [(30, None), (300, None)]
    assert all(time.ours > 0 and time.block > 0 for time in times)


@pytest.mark.skipif(
    not (Path("/usr/include/dlib").is_dir() and find_library("openblas")),
    reason="libdlib-dev or libopenblas0 is not installed",
)
def test_dlib_keeps_the_same_dictionary_and_is_timed():
    (time,) = time_updates(sizes=(30,), rounds=1)
    assert time.dlib > 0
