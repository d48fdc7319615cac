import numpy as np

from svmrl_ros.recording.report.tracking import Tracking, representative_episodes
from svmrl_ros.recording.settings import RecorderSettings


def test_the_result_is_not_that_of_an_arm_that_waits_after_its_path():
    tracking = Tracking(("elbow",), RecorderSettings())
    time = np.arange(4000) / 100
    reference = np.sin(np.minimum(time, 22.0))[:, None]
    tracking.add_motion(time, reference, reference - 0.01 * (time < 22)[:, None])
    assert [window.number for window in representative_episodes(tracking.episodes([]))] == [1, 2]
