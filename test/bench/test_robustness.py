import numpy as np
import pytest
from scipy.signal import savgol_filter

from svmrl_ros.bench.robustness import levels
from svmrl_ros.bench.robustness.report import write_report
from svmrl_ros.bench.robustness.runs import Case, Cell, Results, cases, run_case
from svmrl_ros.bench.tracking import LOST
from svmrl_ros.cli.main import main
from svmrl_ros.motion.metrics import Metrics
from svmrl_ros.sim.imperfections import Imperfections


def test_the_realistic_levels_are_those_of_the_log(data):
    log = np.genfromtxt(data / "hardware" / "double_pendulum_log.csv", delimiter=",", names=True)
    time = log["time"]
    position, velocity, command, torque = (
        np.column_stack([log[f"{name}1"], log[f"{name}2"]])
        for name in ("pos_meas", "vel_meas", "tau_con", "tau_meas")
    )

    def noise(signal):
        return np.std((signal - savgol_filter(signal, 21, 4, axis=0))[time > 1], axis=0).max()

    # The motors swing at 10 rad/s. Over whole periods, all their work goes into friction.
    steady = time > time[-1] - 8 * 2 * np.pi / 10
    travel = np.diff(position[steady], axis=0)
    work = (command[steady][:-1] * travel).sum()
    # The first command of joint 2 is a step from zero.
    risen = torque[:, 1] / command[0, 1]
    answer = np.argmax(risen > 0.1)
    derived = {
        "ENCODER_RESOLUTION": np.diff(np.unique(position)).min(),
        "POSITION_NOISE": noise(position),
        "VELOCITY_NOISE": noise(velocity),
        "FRICTION_SHARE": work / (np.abs(travel) * np.abs(command).max(axis=0)).sum(),
        "COMMAND_DELAY": (answer - 1) * np.median(np.diff(time)),
        "TORQUE_LAG": (time[answer - 1] - time[answer]) / np.log(1 - risen[answer]),
    }
    assert {name: getattr(levels, name) for name in derived} == pytest.approx(derived, rel=0.02)


def test_every_level_is_a_setting_of_the_plant_that_changes_it():
    plants = {
        Imperfections().updated(imperfection.changes(multiple))
        for imperfection in levels.IMPERFECTIONS.values()
        for multiple in imperfection.multiples
    }
    count = sum(len(imperfection.multiples) for imperfection in levels.IMPERFECTIONS.values())
    assert len(plants - {Imperfections()}) == count


def test_a_noisy_sensor_does_not_count_as_error():
    (perfect,) = run_case(Case(Cell("none", 0.0, 100.0), "pd", 0, 3))
    assert perfect.max_torque == pytest.approx(levels.PEAK_TORQUE, rel=0.03)
    (noisy,) = run_case(Case(Cell("position_noise", 4.0, 100.0), "computed_torque", 0, 3))
    assert (noisy.rms < 0.6 * 4 * levels.POSITION_NOISE).all()


def test_an_unstable_run_is_lost():
    (metrics,) = run_case(Case(Cell("torque_lag", 30.0, 500.0), "pd", 0, 3))
    assert np.isinf(metrics).all()


def test_the_page_names_the_cells_where_the_learner_is_worse_and_those_left_out(tmp_path):
    def made_up(case):
        if case.cell.multiple == 4:
            return [LOST]
        worse = case.controller == "krls_ff" and case.cell.multiple == 1
        return [Metrics(*np.tile([0.1, 0.112 if worse else 0.1], (5, 1)))]

    study = cases(["velocity_noise"], ["krls_ff"], seeds=3, episodes=1)
    write_report(tmp_path, Results(study, [made_up(case) for case in study], ["velocity_noise"]))
    page = (tmp_path / "report.html").read_text()
    assert "worse than PD on a link: velocity_noise × 1 at 100 Hz.<" in page
    assert "or more: velocity_noise × 4 at 100 Hz.<" in page


def test_a_dask_cluster_gives_the_same_numbers_as_this_machine(tmp_path):
    distributed = pytest.importorskip("distributed")
    study = [
        "bench",
        "robustness",
        "--seeds",
        "1",
        "--controllers",
        "pd",
        "--imperfections",
        "velocity_noise",
    ]
    assert main([*study, "--jobs", "1", "--out", str(tmp_path / "here")]) == 0
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        address = cluster.scheduler_address
        assert main([*study, "--scheduler", address, "--out", str(tmp_path / "there")]) == 0
    here, there = ((tmp_path / name / "episodes.csv").read_text() for name in ("here", "there"))
    assert here == there
    assert len(here.splitlines()) == 1 + 4 * 2
