import numpy as np
import pytest
from scipy.signal import cont2discrete, freqz, lfilter

from svmrl_ros.control.gains.margin import DISTANCE, INTEGRAL_SHARE, Margin
from svmrl_ros.control.gains.response_fit import Response, ResponseFit
from svmrl_ros.control.gains.schedule import GainSchedule
from svmrl_ros.control.gains.velocity_filter import VelocityFilter

RIGID = np.array([[300.0, 40.0], [40.0, 10.0]])


def test_floors_and_caps_follow_their_equation():
    schedule = GainSchedule(RIGID)
    assert schedule.gain is RIGID
    schedule.set_level(0, 20.0)
    schedule.set_level(1, 15.0)
    inverse = np.linalg.inv(RIGID + np.diag([0.0, 5.0])) + np.diag([1 / 20 - 1 / 300, 0.0])
    assert schedule.gain == pytest.approx(np.linalg.inv(inverse))
    assert schedule.levels == pytest.approx([20.0, 15.0])


def test_a_rotor_that_is_found_later_stiffens_the_weak_direction_and_keeps_the_levels():
    schedule = GainSchedule(np.array([[100.0, 99.0], [99.0, 100.0]]))
    for joint in range(2):
        schedule.set_level(joint, 20.0)
    assert np.linalg.eigvalsh(schedule.gain)[0] < 1
    schedule.rotor_gains = np.full(2, 20.0)
    schedule.follow_rotors(np.ones(2, bool))
    assert np.linalg.eigvalsh(schedule.gain)[0] > 10
    assert schedule.levels == pytest.approx([20.0, 20.0])


def test_the_fit_finds_a_sharp_resonance_behind_a_delay_and_knows_its_error():
    rng, angles = np.random.default_rng(0), np.geomspace(0.1, 2.0, 40)
    b, a, _ = cont2discrete(([3.0, 2.0, 1e4], [0.6, 15.0, 3.2e4, 6e4]), 0.002)
    b = np.concatenate(([0.0], b[0]))
    torque = rng.choice((-1.0, 1.0), 3000)
    velocity = lfilter(b, a, torque) + rng.normal(0, 0.002, 3000)
    counts = np.arange(3000) >= 500
    fit = ResponseFit(angles, 12, np.inf)
    assert fit.response() is None
    assert fit.add(np.column_stack((torque, counts * velocity, counts))) == 2500 - 12
    response, true = fit.response(), freqz(b, a, angles)[1]
    assert np.abs(response.mean).max() == pytest.approx(np.abs(true).max(), rel=0.1)
    assert (np.abs(response.mean - true) < 3 * response.deviation).mean() > 0.9


@pytest.mark.parametrize(("delay", "doubt"), [(0.007, 0.0), (0.007, 0.3), (0.0, 0.0)])
def test_the_gain_rises_until_the_margin_or_the_crossover_is_reached(delay, doubt):
    margin, schedule = Margin(25.0, 0.002, None), GainSchedule(np.array([[5.0]]))
    s = 1j * margin.frequencies
    plant = np.exp(-delay * s) / s
    for _ in range(30):
        factor = margin.factor(schedule, 0, Response(plant, doubt * np.abs(plant), 0.0))
        schedule.set_level(0, factor * schedule.levels[0])
    loop = schedule.gain.item() * (1 + 25 / s) * (1 + INTEGRAL_SHARE * 25 / s) * plant
    if not delay:
        assert schedule.gain.item() == pytest.approx(110.0)
    elif doubt:
        assert np.abs(1 + loop).min() > DISTANCE + 0.1
    else:
        assert np.abs(1 + loop).min() == pytest.approx(DISTANCE, abs=0.05)


@pytest.mark.parametrize("period", [0.001, 0.004])
def test_the_velocity_filter_does_what_its_response_says(period):
    smoothing, frequencies = VelocityFilter(400.0, period, 3), np.array((20, 300, np.pi / period))
    for step in range(400):
        output = smoothing.output(np.cos(frequencies * step * period))
        smoothing.advance()
    response = smoothing.response(frequencies)
    assert output == pytest.approx((response * np.exp(1j * frequencies * step * period)).real)
    assert np.angle(response[0]) > -1e-3
    assert abs(response[2]) < 1e-9
    smoothing.settle(np.ones(3))
    assert [(smoothing.output(np.ones(3)), smoothing.advance())[0] for _ in "ab"][
        1
    ] == pytest.approx(1)
