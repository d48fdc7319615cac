import pytest
from support.arms import COBOT

from svmrl_ros.bench.faults import runs
from svmrl_ros.bench.mismatch import IIWA
from svmrl_ros.cli.main import main
from svmrl_ros.control.safety import handover, stopping
from svmrl_ros.motion.route import Braking


@pytest.mark.parametrize("first", (0, 50, 100, 150))
def test_no_fault_drops_the_arm_or_ends_its_work(first, tmp_path):
    (cobot := tmp_path / "cobot.urdf").write_text(COBOT)
    results = [runs.run(seed, [IIWA, str(cobot)]) for seed in range(first, first + 50)]
    assert [result for result in results if result.problems] == []
    assert sum(result.finished for result in results) > 25


def kills():
    """Return the first runs in which only the controller is killed, at the higher speed."""
    seeds = (seed for seed in range(10_000) if runs.draw(seed, [IIWA])[1] > 1)
    alone = (s for s in seeds if [f.name for f in runs.draw(s, [IIWA])[2]] == ["controller killed"])
    return [runs.run(next(alone), [IIWA]) for _ in range(3)]


def test_the_campaign_fails_a_guard_that_never_takes_over(monkeypatch):
    monkeypatch.setattr(handover.Handover, "_has_news", lambda *_: False)
    assert all("a gap in the commands" in result.problems for result in kills())


def test_the_campaign_fails_a_guard_that_does_not_brake(monkeypatch):
    monkeypatch.setattr(stopping, "Braking", lambda start, _: Braking(start, 5.0))
    assert all("moved too far" in result.problems for result in kills())


def test_the_command_writes_its_page(tmp_path, capsys):
    assert main(["bench", "faults", "--runs", "3", "--jobs", "1", "--out", str(tmp_path)]) == 0
    assert "Longest gap" in capsys.readouterr().out
    assert len((tmp_path / "runs.csv").read_text().splitlines()) == 4


def test_a_soft_arm_under_pid_is_braked_by_its_model(data):
    urdfs = [IIWA, *(str(data / "urdf" / name) for name in ("panda.urdf", "ur5_robot.urdf"))]
    assert runs.run(4541, urdfs).problems == ()
