"""The programs in examples/ and in docs/python.md, run as a user would."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import svmrl_ros

ROOT = Path(__file__).parents[1]
WITHOUT_ROS = "import runpy, sys; sys.modules['rclpy'] = None; runpy.run_path(sys.argv[1])"


def figures(path):
    """Run a program, and return the first number after a colon or "at" on each line."""
    command = [sys.executable, "-c", WITHOUT_ROS, ROOT / path]
    output = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True).stdout
    return [float(number) for number in re.findall(r"(?::| at) (-?\d+\.\d+)", output)]


def test_own_driver():
    assert figures("examples/own_driver.py") == pytest.approx([-0.5], abs=1e-3)
    assert len((ROOT / "examples" / "own_driver.py").read_text("utf-8").splitlines()) <= 40


def test_own_term():
    plain, own, learned = figures("examples/own_term.py")
    assert max(own, learned) < plain / 3


def test_kernel_regression():
    *errors, deviation = figures("examples/kernel_regression.py")
    assert len(errors) == 3
    assert max(*errors, deviation) < 0.02


def test_the_plant_in_the_docs_gives_what_rk4_does(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.S)
    (tmp_path / "plant.py").write_text(next(block for block in blocks if "(Plant)" in block))
    own, rk4 = figures(tmp_path / "plant.py")
    assert own == pytest.approx(rk4, rel=0.1)


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    for name in svmrl_ros.__all__:
        assert getattr(svmrl_ros, name).__name__ == name
        assert f"`{name}" in page


def test_contact():
    command = [sys.executable, ROOT / "examples" / "contact.py"]
    stop, spring, hand = subprocess.check_output(command, text=True).splitlines()
    assert stop.startswith("collision: about 5")
    assert 30 < int(re.findall(r"(\d+) mm", spring)[0]) < 90
    assert int(re.findall(r"(\d+) mm", hand)[0]) > 20


def test_stream_poses():
    (millimetres,) = figures("examples/stream_poses.py")
    assert millimetres < 1
