import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from mcap.writer import CompressionType, Writer
from support.bags import JOINT_STATE, NAMES, made_up_run, other_bag, our_bag

from svmrl_ros.errors import InputError
from svmrl_ros.recording.bag.reader import MAX_BAG_GIGABYTES, Bag
from svmrl_ros.recording.report.analysis import Analysis
from svmrl_ros.recording.report.arms import find_arms

MESSAGES = made_up_run(600).messages()
STATES = [data for role, _, data in MESSAGES if role == "states"]


def read(path, topic=NAMES["states"]):
    bag = Bag(path)
    messages = [data for block in bag.blocks([topic]) for data in block[topic].data]
    return messages, " ".join(bag.findings.problems)


def storage_file(folder):
    return next(file for file in folder.iterdir() if file.suffix != ".yaml")


def cut(file, share):
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * share)])


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
def test_every_storage_is_read_with_or_without_metadata(tmp_path, storage, compression):
    folder = other_bag(tmp_path / "a", MESSAGES, storage, compression=compression)
    folder = folder.rename(tmp_path / "a #1?")
    assert read(folder) == read(storage_file(folder)) == (STATES, "")
    (folder / "metadata.yaml").unlink()
    messages, problems = read(folder)
    assert messages == STATES
    assert "metadata.yaml is missing" in problems
    assert Bag(folder).topic_counts()[NAMES["commands"]] == 600


@pytest.mark.parametrize(
    "options",
    [
        {"use_chunking": False},
        *({"compression": kind, "chunk_size": 2000} for kind in CompressionType),
    ],
)
def test_every_kind_of_chunk_is_read_whole_or_cut_off(tmp_path, options):
    path = tmp_path / "plain.mcap"
    writer = Writer(str(path), **options)
    writer.start("ros2")
    schema = writer.register_schema(JOINT_STATE, "ros2msg", b"")
    channel = writer.register_channel(NAMES["states"], "cdr", schema)
    for time, data in enumerate(STATES):
        writer.add_message(channel, time, data, time)
    writer.finish()
    assert read(path) == (STATES, "")
    cut(path, 0.5)
    messages, problems = read(path)
    assert len(messages) > 250
    assert messages == STATES[: len(messages)]
    assert "plain.mcap is cut off" in problems


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_cut_off_bag_gives_its_start_and_says_what_is_missing(tmp_path, storage):
    folder = other_bag(tmp_path / "cut", MESSAGES, storage)
    cut(storage_file(folder), 0.6)
    messages, problems = read(folder)
    assert 200 < len(messages) < 600
    assert messages == STATES[: len(messages)]
    assert "cut off" in problems
    assert f"has {len(messages)} of the 600 messages" in problems


def test_a_write_ahead_log_that_a_kill_left_is_read(tmp_path):
    file = storage_file(other_bag(tmp_path / "live", MESSAGES, "SQLITE3"))
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO messages VALUES (NULL, 1, 0, ?)", [STATES[0]])
        database.commit()
        shutil.copytree(file.parent, tmp_path / "killed")
    assert read(tmp_path / "killed")[0] == [*STATES, STATES[0]]


def test_a_damaged_chunk_costs_only_its_own_messages(tmp_path):
    file = storage_file(our_bag(tmp_path / "bag", MESSAGES))
    content = bytearray(file.read_bytes())
    frame = content.index(b"\x28\xb5\x2f\xfd", len(content) // 2)
    content[frame + 200] ^= 0xFF
    file.write_bytes(content)
    messages, problems = read(tmp_path)
    assert len(messages) == 590
    assert messages[-1] == STATES[-1]
    assert "Damaged chunks of bag_0.mcap, whose messages are missing: 1." in problems


def test_split_files_are_read_in_order_and_a_lost_one_is_named(tmp_path):
    folder = our_bag(tmp_path / "bag", MESSAGES, split_bytes=5000)
    assert (folder / "bag_10.mcap").exists()
    assert read(folder) == (STATES, "")
    (folder / "bag_2.mcap").unlink()
    assert "missing: bag_2.mcap" in read(folder)[1]
    (folder / "metadata.yaml").write_text("rosbag2_bagfile_information: [")
    assert "metadata.yaml is damaged" in read(folder)[1]
    assert "skip 1 of" in read(folder)[1]


def test_a_real_bag_that_is_cut_inside_a_chunk(tmp_path, data):
    whole, problems = read(data / "bags" / "abitobot", "/joint_states")
    assert (len(whole), problems) == (1866, "")
    file = tmp_path / "cut.mcap"
    file.write_bytes(storage_file(data / "bags" / "abitobot").read_bytes()[:300_000])
    messages, problems = read(file, "/joint_states")
    assert len(messages) > 150
    assert messages == whole[: len(messages)]


def test_a_bag_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.mcap").open("wb") as stream:
        stream.truncate(MAX_BAG_GIGABYTES * 10**9 + 1)
    with pytest.raises(InputError, match=f"limit of {MAX_BAG_GIGABYTES} GB"):
        Bag(tmp_path)
    (tmp_path / "huge.mcap").unlink()


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    bags = [
        our_bag(folder / "ours", MESSAGES[:90]),
        other_bag(folder / "mcap", MESSAGES[:90]),
        other_bag(folder / "sqlite", MESSAGES[:90], "SQLITE3"),
    ]
    return [file for bag in bags for file in sorted(bag.iterdir())]


@given(st.integers(0, 5), st.randoms(use_true_random=True))
def test_no_damage_gives_a_traceback(samples, which, random):
    file = samples[which]
    whole = file.read_bytes()
    damaged = bytearray(whole[: random.choice([len(whole), random.randrange(1, len(whole))])])
    for _ in range(random.choice([1, 5, 50])):
        damaged[random.randrange(len(damaged))] = random.randrange(256)
    file.write_bytes(damaged)
    try:
        with suppress(InputError):
            bag = Bag(file.parent)
            for topics in find_arms(bag):
                assert sum(source.count for source in Analysis(bag, topics).sources) <= 90
    finally:
        file.write_bytes(whole)


def test_a_split_bag_is_read_in_the_order_of_its_metadata(tmp_path):
    states = [message for message in MESSAGES if message[0] == "states"]
    folder = other_bag(tmp_path / "bag", states[:1])
    storage_file(folder).unlink()
    for part, name in enumerate(("morning.mcap", "evening.mcap", "a_later_one.mcap")):
        written = other_bag(tmp_path / str(part), states[200 * part : 200 * (part + 1)])
        storage_file(written).rename(folder / name)
    metadata = yaml.safe_load((folder / "metadata.yaml").read_text())
    metadata["rosbag2_bagfile_information"]["relative_file_paths"] = [
        "morning.mcap",
        "evening.mcap",
    ]
    (folder / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    assert read(folder) == (STATES, "")
