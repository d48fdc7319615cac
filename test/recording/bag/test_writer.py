import resource
import shutil
from contextlib import contextmanager

import pytest
import yaml
from mcap.reader import make_reader
from rosbags.interfaces import QosDurability
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support.bags import NAMES, made_up_run, open_bag, our_bag, read_by_rosbags, write_batches

from svmrl_ros.recording.bag import writer as writer_module
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.recording.bag.writer import RecordingStoppedError

MESSAGES = made_up_run(300).messages()


def stored(folder):
    with Reader(folder) as reader:
        return [
            (connection.topic, time, bytes(data)) for connection, time, data in reader.messages()
        ]


def named(messages):
    return [(NAMES[role], arrival, data) for role, arrival, data in messages]


def information(folder):
    return yaml.safe_load((folder / "metadata.yaml").read_text())["rosbag2_bagfile_information"]


def problems(folder):
    bag = Bag(folder)
    list(bag.blocks([NAMES["states"]]))
    return " ".join(bag.findings.problems)


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_long_recording_is_split_and_loses_nothing(tmp_path):
    folder = our_bag(tmp_path / "bag", MESSAGES, split_bytes=5000, config="seed: 3\n")
    assert stored(folder) == named(MESSAGES)
    listed = information(folder)
    assert len(listed["files"]) > 3
    assert listed["message_count"] == len(MESSAGES)
    assert listed["duration"]["nanoseconds"] == MESSAGES[-1][1] - MESSAGES[0][1]
    assert listed["custom_data"]["config"] == "seed: 3\n"
    for file in listed["files"]:
        with (folder / file["path"]).open("rb") as stream:
            statistics = make_reader(stream, validate_crcs=True).get_summary().statistics
        assert statistics.message_count == file["message_count"]
        assert statistics.message_start_time == file["starting_time"]["nanoseconds_since_epoch"]
        assert Bag(folder / file["path"]).run.config == "seed: 3\n"


def test_a_slow_recording_is_split_too(tmp_path, monkeypatch):
    monkeypatch.setattr(writer_module, "MAX_BATCHES_PER_FILE", 10)
    assert len(information(our_bag(tmp_path / "bag", MESSAGES))["files"]) == 3


def test_the_bag_opens_after_every_batch(tmp_path):
    writer = open_bag(tmp_path / "bag")
    assert stored(tmp_path / "bag") == []
    for end in range(30, 150, 30):
        write_batches(writer, MESSAGES[end - 30 : end])
        assert stored(tmp_path / "bag") == named(MESSAGES[:end])
    assert "did not close this bag" in problems(tmp_path / "bag")
    writer.close()
    assert problems(tmp_path / "bag") == ""


def test_a_clock_that_steps_back_keeps_the_order(tmp_path):
    writer = open_bag(tmp_path / "bag")
    write_batches(writer, MESSAGES[30:60] + MESSAGES[:30])
    expected = [data for _, _, data in MESSAGES[30:60] + MESSAGES[:30]]
    assert [data for _, _, data in stored(tmp_path / "bag")] == expected
    writer.close()


@pytest.mark.parametrize("limit", [9000, 12345, 20000])
def test_a_full_disk_leaves_every_earlier_batch_readable(tmp_path, limit):
    writer = open_bag(tmp_path / "bag")
    with (
        files_limited_to(limit),
        pytest.raises(RecordingStoppedError, match="disk is full") as stop,
    ):
        write_batches(writer, MESSAGES)
    kept = stored(tmp_path / "bag")
    assert kept == named(MESSAGES[: len(kept)])
    assert (tmp_path / "bag" / "bag_0.mcap").stat().st_size > limit - 2500
    assert f"first {len(kept)} messages" in str(stop.value)
    assert information(tmp_path / "bag")["message_count"] == len(kept)
    assert "stopped early because the disk is full" in problems(tmp_path / "bag")


def test_no_room_for_the_index_loses_no_message(tmp_path):
    writer = open_bag(tmp_path / "bag")
    write_batches(writer, MESSAGES)
    size = (tmp_path / "bag" / "bag_0.mcap").stat().st_size
    with files_limited_to(size + 200), pytest.raises(RecordingStoppedError):
        writer.close()
    assert stored(tmp_path / "bag") == named(MESSAGES)


def test_recording_stops_while_the_checkpoint_still_fits(tmp_path, monkeypatch):
    writer = open_bag(tmp_path / "bag")
    write_batches(writer, MESSAGES[:60])
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(RecordingStoppedError, match="first 60 messages"):
        write_batches(writer, MESSAGES[60:])
    assert len(read_by_rosbags(tmp_path / "bag")["joint_states"]) == 20


def test_latched_topics_are_played_back_latched(tmp_path):
    with Reader(our_bag(tmp_path / "bag", MESSAGES)) as reader:
        offered = {c.topic: c.ext.offered_qos_profiles for c in reader.connections}
    assert offered[NAMES["description"]][0].durability == QosDurability.TRANSIENT_LOCAL
    assert offered[NAMES["states"]] == []


def test_metadata_and_schemas_match_those_of_ros2_bag_record(tmp_path, data):
    ours, theirs = our_bag(tmp_path / "bag", MESSAGES), data / "bags" / "abitobot"

    def keys(folder):
        listed = information(folder)
        topic = listed["topics_with_message_count"][0]
        return [set(part) for part in (listed, listed["files"][0], topic, topic["topic_metadata"])]

    def type_hash(folder):
        with Reader(folder) as reader:
            connection = next(c for c in reader.connections if c.topic.endswith("/joint_states"))
        store = get_typestore(Stores.EMPTY)
        store.register(get_types_from_msg(connection.msgdef.data, connection.msgtype))
        return store.hash_rihs01(connection.msgtype)

    assert keys(ours) == keys(theirs)
    recorded = information(theirs)["topics_with_message_count"][0]["topic_metadata"]
    assert type_hash(ours) == recorded["type_description_hash"]
