"""`svmrl control` on a disk of a few MB."""

import shutil
from contextlib import suppress

import pytest
from std_srvs.srv import Trigger
from support.bags import read_by_rosbags
from support.ros import Program, probe, svmrl, wait_for

from svmrl_ros.bench.stops.processes import TrialError, small_disk
from svmrl_ros.checkpoint import load_checkpoint
from svmrl_ros.files import MEGABYTE, TWO_LINK_URDF
from svmrl_ros.model.arm_model import joint_names

CONTROL = ("control", "--driver", "generic", "--namespace", "/sim", "--urdf", TWO_LINK_URDF)


@pytest.fixture
def disk(tmp_path):
    try:
        with small_disk(tmp_path, 12) as path:
            yield path
    except TrialError as error:
        pytest.skip(str(error))


def test_recording_stops_early_and_the_exit_status_says_so(tmp_path, disk):
    out = disk / "run"
    with (
        probe() as ros,
        Program(tmp_path, "svmrl_ros.nodes.arm_sim", "--realtime", environment=ros.environment),
        svmrl(tmp_path, *CONTROL, "--activate", "--out", out, environment=ros.environment) as run,
    ):
        wait_for(lambda: "Active" in run.output, "the activation")
        before = shutil.disk_usage(disk).free
        wait_for(lambda: shutil.disk_usage(disk).free < before - 0.1 * MEGABYTE, "the recording")
        (disk / "other").write_bytes(bytes(5 * MEGABYTE))
        wait_for(lambda: "disk is full" in run.output, "the warning")
        assert ros.call(Trigger, "/sim/svmrl_controller/release").success
        assert run.wait() == 1
        assert "are incomplete" in run.output and "Traceback" not in run.output
    assert len(read_by_rosbags(out / "bag")["commands"]) > 50
    assert "disk is full" in (out / "metrics.json").read_text()
    assert (out / "report.html").read_text().rstrip().endswith("</html>")
    load_checkpoint(out / "model.npz", "krls_ff", joint_names(TWO_LINK_URDF.read_text()))


def test_a_disk_that_is_full_already_starts_nothing(tmp_path, disk):
    with suppress(OSError):
        (disk / "other").write_bytes(bytes(20 * MEGABYTE))
    with (
        probe() as ros,
        svmrl(tmp_path, *CONTROL, "--out", disk / "run", environment=ros.environment) as run,
    ):
        assert run.wait() == 2
        assert run.output.endswith("cannot write a run there: No space left on device.\n")
