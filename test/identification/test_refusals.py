"""Logs that would give a wrong model."""

import numpy as np
import pytest
from support.arms import COBOT
from support.logs import JOINTS, recorded

from svmrl_ros import InputError, fit
from svmrl_ros.cli.main import main

ROWS = recorded(0, 12.0)
WRONG = {
    "all zero": ROWS._replace(effort=0 * ROWS.effort),
    "amperes": ROWS._replace(effort=ROWS.effort / 11),
    "mA": ROWS._replace(effort=ROWS.effort * 90),
    "wrong sign": ROWS._replace(effort=-ROWS.effort),
    "efforts of yaw seem to have the wrong sign": ROWS._replace(
        effort=ROWS.effort * [1, 1, 1, 1, -1, 1]
    ),
    "degrees": ROWS._replace(position=np.degrees(ROWS.position)),
    "never moves": ROWS._replace(position=1e-4 * ROWS.position),
    r"time \(ms\)": ROWS._replace(time=1e3 * ROWS.time),
    "A fit needs 2 s": ROWS.where(ROWS.time < 1.5),
    "too few rows": ROWS.where(slice(1)),
}


@pytest.mark.parametrize("cause", WRONG)
def test_the_message_names_the_likely_cause(cause, urdf, tmp_path):
    with pytest.raises(InputError, match=cause):
        fit(WRONG[cause].save(tmp_path / "log.csv"), urdf)


@pytest.mark.parametrize(
    "other",
    [
        COBOT.replace('name="pan"', 'name="turn"'),
        COBOT.replace('<axis xyz="0 1 0"/>', '<axis xyz="1 0 0"/>'),
        COBOT.replace('rpy="0 1.2 0"', 'rpy="1.2 0 0"'),
    ],
    ids=["names", "axes", "geometry"],
)
def test_another_arms_urdf_gives_no_confident_model(other, tmp_path, capsys):
    (urdf := tmp_path / "other.urdf").write_text(other)
    log, out = ROWS.save(tmp_path / "log.csv"), tmp_path / "out"
    status = main(["fit", str(log), "--urdf", str(urdf), "--out", str(out)])
    message = capsys.readouterr().err
    assert "URDF is this arm's" in message or "another arm's" in message
    assert (status, out.exists()) == (2, False) or "Do not trust" in message


@pytest.mark.parametrize(
    "rows",
    [
        ROWS._replace(position=ROWS.position + np.array((0, 0.8, 0, 0, 0, 0))),
        ROWS._replace(position=ROWS.position + np.array((0, 1.6, 0, 0, 0, 0))),
        ROWS._replace(effort=ROWS.effort / [1, 1, 1, 8, 8, 8]),
    ],
    ids=["a zero off by 45°", "by 90°", "a wrist in amperes"],
)
def test_one_wrong_joint_gives_no_confident_model(rows, urdf, tmp_path):
    try:
        message = " ".join(fit(rows.save(tmp_path / "log.csv"), urdf).notices)
    except InputError as error:
        message = str(error)
    assert "zero" in message
    assert "lack gravity" not in message


def test_a_validation_that_does_not_suit_the_fit_is_named(urdf, tmp_path):
    other = WRONG["wrong sign"].save(tmp_path / "other.csv")
    (notice,) = fit(ROWS.save(tmp_path / "log.csv"), urdf, other).notices
    assert "in the validation" in notice


def test_each_remedy_works(urdf, tmp_path):
    for cause, constant in (("amperes", 11), ("wrong sign", -1)):
        found = fit(WRONG[cause].save(tmp_path / "log.csv"), urdf, torque_constant=constant)
        assert (found.errors["learned"] < found.errors["urdf"] / 10).all()
    assert (
        fit(WRONG["degrees"].save(tmp_path / "log.csv", (" (deg)", "_effort")), urdf).notices == []
    )
    forced = fit(WRONG["amperes"].save(tmp_path / "log.csv"), urdf, force=True)
    assert "Do not trust" in forced.notices[0]


def test_currents_and_absent_efforts_are_named(urdf, tmp_path):
    with pytest.raises(InputError, match=r"motor currents .* --torque-constant"):
        fit(ROWS.save(tmp_path / "log.csv", ("", "_current")), urdf)
    with pytest.raises(InputError, match=f"no efforts of {', '.join(JOINTS)}.* pan_effort"):
        fit(ROWS.save(tmp_path / "log.csv", ("",)), urdf)


def test_an_earlier_fit_is_never_overwritten(folder, urdf, capsys):
    assert main(["fit", "none.csv", "--urdf", str(urdf), "--out", str(folder)]) == 2
    assert "already holds a fit" in capsys.readouterr().err
