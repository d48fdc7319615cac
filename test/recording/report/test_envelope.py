import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from svmrl_ros.recording.report.envelope import BINS, Envelope, Trace


@given(st.integers(0, 2**32), st.floats(1e-4, 10))
def test_every_peak_stays_at_its_time(seed, period):
    rng = np.random.default_rng(seed)
    time = 7 + period * np.arange(50_000)
    values = rng.uniform(-1, 1, (len(time), 1))
    peaks = np.arange(20) * 2500 + rng.integers(0, 2000, 20)
    values[peaks, 0] = (2 + np.arange(20)) * rng.choice([-1, 1], 20)
    envelope = Envelope(1)
    for rows in np.split(np.arange(len(time)), np.sort(rng.integers(0, len(time), 5))):
        envelope.add(time[rows], values[rows])
    times, line = envelope.line(0)
    assert BINS <= len(line) + 2 <= 2 * BINS + 2
    for peak in peaks:
        (shown,) = times[line == values[peak, 0]]
        assert abs(shown - time[peak]) <= np.ptp(time) / 1000


def test_a_line_breaks_at_a_gap_and_nowhere_else():
    time = np.concatenate([np.arange(0, 3, 1 / 30), np.arange(4, 6, 1 / 30)])
    envelope = Envelope(1)
    envelope.add(time, time[:, None])
    times, _ = envelope.line(0)
    (gap,) = np.flatnonzero(np.isnan(times))
    assert times[gap - 1] < 3 < 4 == times[gap + 1]


def test_a_trace_keeps_its_last_seconds_and_no_more():
    trace = Trace(1)
    for time in np.split(np.arange(10_000) / 100, 50):
        trace.add(time, time[:, None])
    assert trace.between(90, 100).extremes(0) == (90, 99.99)
    assert not trace.between(0, 80).has(0)
