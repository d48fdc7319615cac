"""What a fit finds, from logs as they come."""

import numpy as np
import pytest
from support.arms import COBOT, wheel
from support.logs import (
    COULOMB,
    PAYLOAD,
    ROTOR,
    VISCOUS,
    Rows,
    motion,
    recorded,
    rigid_torque,
    values,
)

from svmrl_ros import fit
from svmrl_ros.identification.log import SignalBuilder
from svmrl_ros.motion import csv_table

TRUTH = {
    "Coulomb friction": COULOMB,
    "viscous friction": VISCOUS,
    "rotor inertia": ROTOR,
    "payload": PAYLOAD,
}


def assert_found(found, share=0.1):
    for name, truth in TRUTH.items():
        np.testing.assert_allclose(values(found, name)[0], truth, rtol=share, err_msg=name)


def test_the_parameters_are_found_and_their_intervals_hold(urdf, tmp_path):
    held = []
    for seed in range(4):
        found = fit(recorded(seed).save(tmp_path / "log.csv"), urdf)
        assert_found(found)
        assert found.notices == []
        assert (found.errors["learned"] < found.errors["urdf"] / 10).all()
        for name, truth in TRUTH.items():
            value, margin = values(found, name)
            held += list(np.abs(value - truth) < margin)
            assert (margin < 0.3 * truth).all()
    assert np.mean(held) > 0.85


def test_the_last_quarter_is_predicted_and_not_learned_from(urdf, tmp_path):
    rows = recorded()
    changed = rows._replace(effort=rows.effort + 5.0 * (rows.time > 15.5)[:, None])
    plain, other = (fit(log.save(tmp_path / "log.csv"), urdf) for log in (rows, changed))
    assert plain.prediction.time[[0, -1]] == pytest.approx((15.0, 20.0), abs=0.02)
    np.testing.assert_allclose(other.prediction.efforts, plain.prediction.efforts, atol=1e-3)
    assert (other.errors["learned"] > 4).all()


def _rested(rows):
    count = 20_000
    still = Rows(*(np.repeat(column[-1:], count, axis=0) for column in rows))
    still = still._replace(time=still.time + np.arange(1, count + 1) / 200)
    return Rows(*map(np.concatenate, zip(rows, still, strict=True)))


HABITS = {
    "25 Hz": lambda rows: rows.where(slice(None, None, 8)),
    "gaps": lambda rows: rows.where(rows.time % 3 > 0.4),
    "a long rest": _rested,
    "a clock that restarts": lambda rows: rows._replace(time=rows.time % 7),
    "seconds since 1970": lambda rows: rows._replace(time=rows.time + 1.8e9),
    "late efforts": lambda rows: rows._replace(effort=np.roll(rows.effort, 4, axis=0)),
    "a push": lambda rows: rows._replace(
        effort=rows.effort + 8 * (abs(rows.time - 6) < 0.3)[:, None]
    ),
    "missing cells": lambda rows: rows._replace(
        effort=np.where(
            np.random.default_rng(0).random(rows.effort.shape) < 0.1, np.nan, rows.effort
        )
    ),
    "stamps that jitter": lambda rows: rows._replace(
        time=rows.time + np.random.default_rng(0).uniform(0, 0.003, len(rows.time))
    ),
    "a glitch": lambda rows: rows._replace(
        effort=np.where(rows.time[:, None] == rows.time[900], 32767, rows.effort)
    ),
    "a jump": lambda rows: rows._replace(time=rows.time - 3 * (rows.time > 8)).where(
        (rows.time < 5) | (rows.time > 8)
    ),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_log_may_have(habit, urdf, tmp_path):
    found = fit(HABITS[habit](recorded()).save(tmp_path / "log.csv"), urdf)
    assert_found(found, 0.15)
    assert bool(found.notices) == (habit == "a push")
    assert np.isfinite(found.prediction.efforts).all()


def test_a_slow_log_with_a_stribeck_peak_gives_the_friction_of_its_curve(urdf, tmp_path):
    time = np.arange(6000) / 200
    position, velocity, acceleration = (x / 4**n for n, x in enumerate(motion(time / 4, 0)))
    effort = rigid_torque(COBOT, position, velocity, acceleration) + VISCOUS * velocity
    effort += COULOMB * np.sign(velocity) * (1 + 0.4 * np.exp(-((velocity / 0.03) ** 2)))
    found = fit(Rows(time, position, effort).save(tmp_path / "log.csv"), urdf)
    value, margin = values(found, "Coulomb friction")
    assert np.median(np.abs(value / COULOMB - 1)) < 0.05
    assert np.mean(np.abs(value - COULOMB) < margin) > 0.8


def test_a_last_line_that_is_cut_off_is_passed_over(urdf, tmp_path):
    log = recorded(0, 8.0).save(tmp_path / "log.csv")
    log.write_text(log.read_text() + "8.1,0.25,-")
    assert fit(log, urdf).notices == []


def test_efforts_that_lack_gravity_are_seen_and_predicted_so(urdf, tmp_path):
    rows = recorded()
    gravity = rigid_torque(COBOT, rows.position, 0 * rows.position, 0 * rows.position)
    found = fit(rows._replace(effort=rows.effort - gravity).save(tmp_path / "log.csv"), urdf)
    assert_found(found)
    assert "lack gravity" in found.notices[0]
    assert found.errors["learned"].max() < 0.3


def test_units_and_a_spreadsheets_habits_give_the_same_fit(urdf, tmp_path, monkeypatch):
    rows, constants = recorded(0, 8.0), np.array((12, -12, 10, 4, 4, 4))
    clean = fit(rows.save(tmp_path / "clean.csv"), urdf)
    other = Rows(1e3 * rows.time, np.degrees(rows.position), rows.effort / constants)
    path = other.save(tmp_path / "other.csv", (" (deg)", " Current [A]"), ";", "Time (ms)")
    path.write_text("My arm\n\n" + path.read_text().replace(".", ",").replace("\n", "\r\n\n"))
    monkeypatch.setattr(csv_table, "BLOCK_CHARACTERS", 30_000)
    found = fit(path, urdf, torque_constant=constants.tolist())
    np.testing.assert_allclose(found.prediction.time, clean.prediction.time, atol=1e-6)
    np.testing.assert_allclose(found.prediction.efforts, clean.prediction.efforts, atol=0.02)


def test_a_joint_that_never_moves_is_not_told(urdf, tmp_path):
    rows = recorded()
    position = rows.position * [1, 1, 1, 1, 1, 0]
    velocity = np.gradient(position, rows.time, axis=0)
    effort = rigid_torque(COBOT, position, 0 * position, 0 * position) + VISCOUS * velocity
    effort += np.random.default_rng(0).normal(0, 0.05, effort.shape)
    found = fit(Rows(rows.time, position, effort).save(tmp_path / "log.csv"), urdf, force=True)
    untold = {p.joint for p in found.parameters if "Coulomb" in p.name and not p.told}
    assert untold == {"roll"}
    assert np.isnan(found.errors["learned"]).tolist() == [False] * 5 + [True]


def test_one_wrapped_continuous_joint_without_an_effort_limit(tmp_path):
    (urdf := tmp_path / "wheel.urdf").write_text(wheel(0.1, "").replace("revolute", "continuous"))
    time = np.arange(4000) / 200
    position = 6 * np.sin(time / 2) + np.sin(2 * time)
    velocity = 3 * np.cos(time / 2) + 2 * np.cos(2 * time)
    effort = 0.15 * np.gradient(velocity, time) + 0.4 * np.sign(velocity) + 0.1 * velocity
    table = np.column_stack((time, (position + np.pi) % (2 * np.pi) - np.pi, effort))
    np.savetxt(log := tmp_path / "log.csv", table, delimiter=",", header="t,spin,spin_effort")
    found = fit(log, urdf)
    assert values(found, "Coulomb friction")[0] == pytest.approx([0.4], rel=0.03)
    assert values(found, "viscous friction")[0] == pytest.approx([0.1], rel=0.03)
    assert (found.save(tmp_path / "out") / "identified.urdf").exists()


@pytest.mark.parametrize("pieces", [1, 7, 500])
def test_rows_are_averaged_alike_however_they_are_cut(pieces):
    time, builder = np.arange(1000) / 1000, SignalBuilder()
    for part in np.array_split(time, pieces):
        builder.add(part, part**2)
    np.testing.assert_allclose(builder.finish(), np.reshape((time, time**2), (2, -1, 10)).mean(2))
