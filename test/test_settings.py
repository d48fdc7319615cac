import pickle

import pytest

from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.settings import SettingError


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("controller", "krls", "controller: 'krls' is not allowed. It must be one of pd, pid,"),
        ("rate", 10, "rate: 10 is not allowed. It must be at least 50 and at most 4000 Hz."),
        ("rate", "fast", "rate: 'fast' is not a number."),
        ("rate", float("nan"), "rate: nan is not a number."),
        ("rate", True, "rate: True is not a number."),
        ("seed", 1.5, "seed: 1.5 is not a whole number."),
        ("guard", 0, "guard: 0 is not true or false."),
        ("limits.torque", [1, -1], "limits.torque: -1 is not allowed. It must be above 0 Nm."),
        ("limits.torqe", 1, "limits.torqe: no such setting. Did you mean limits.torque"),
        ("pd.gain", [1], "pd.gain: give both gain and slope, or neither."),
        ("state_topic", "a b", "state_topic: 'a b' is not a ROS topic name."),
    ],
)
def test_a_wrong_setting_is_named_with_what_is_allowed(name, value, message):
    with pytest.raises(SettingError) as raised:
        ControllerSettings().updated({name: value})
    assert str(raised.value).startswith(message)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_values_are_taken_as_people_type_them():
    settings = ControllerSettings().updated(
        {"rate": "1e3", "seed": 4.0, "limits.torque": 5, "guard": "False"}
    )
    assert (settings.rate, settings.seed, settings.guard) == (1000.0, 4, False)
    assert settings.limits.torque == (5.0,)
