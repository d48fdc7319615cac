import numpy as np
import pytest
from support.bags import read_by_rosbags

from svmrl_ros.bench.recording import JOINTS, RATE, write_long_bag


def test_the_long_bag_holds_real_messages_and_its_one_peak(tmp_path):
    write_long_bag(tmp_path / "bag", 2)
    bag = read_by_rosbags(tmp_path / "bag")
    assert [len(messages) for messages in bag.values()] == [2 * RATE] * 3
    assert bag["joint_states"][-1].name == JOINTS
    assert bag["joint_states"][-1].header == bag["reference"][-1].header
    assert bag["commands"][-1].data.tolist() == bag["reference"][-1].effort.tolist()
    pairs = zip(bag["reference"], bag["joint_states"], strict=True)
    error = np.array([reference.position - state.position for reference, state in pairs])
    assert error[np.abs(error) > 1e-3] == pytest.approx([0.05], abs=1e-3)
