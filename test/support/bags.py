"""Bags of made-up runs. Messages are serialized, and other recorders played, by `rosbags`."""

import re
from html.parser import HTMLParser
from typing import NamedTuple

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from svmrl_ros.recording.bag.contents import Topic
from svmrl_ros.recording.bag.notes import RunNotes
from svmrl_ros.recording.bag.writer import BagWriter
from svmrl_ros.recording.settings import RecorderSettings
from svmrl_ros.topics import TOPICS

STORE = get_typestore(Stores.ROS2_JAZZY)
EPOCH = 1_800_000_000 * 10**9
JOINT_STATE = "sensor_msgs/msg/JointState"
NAMES = {topic.role: f"/sim/{topic.name}" for topic in TOPICS["arm"]}
KINDS = {topic.role: topic.message_type for topic in TOPICS["arm"]}


def _new(kind, *fields):
    return STORE.types[kind](*fields)


def _header(stamp):
    return _new(
        "std_msgs/msg/Header", _new("builtin_interfaces/msg/Time", *divmod(int(stamp), 10**9)), ""
    )


def _serialized(message, **options):
    return bytes(STORE.serialize_cdr(message, message.__msgtype__, **options))


def joint_state(stamp, names, position, velocity=(), effort=(), **options):
    arrays = (np.array(values, float) for values in (position, velocity, effort))
    return _serialized(_new(JOINT_STATE, _header(stamp), list(names), *arrays), **options)


def command(torque, label=None):
    sizes = [_new("std_msgs/msg/MultiArrayDimension", label, len(torque), 1)] if label else []
    layout = _new("std_msgs/msg/MultiArrayLayout", sizes, 0)
    return _serialized(_new(KINDS["commands"], layout, np.array(torque, float)))


def status(name="svmrl_controller", **values):
    pairs = [_new("diagnostic_msgs/msg/KeyValue", key, str(value)) for key, value in values.items()]
    entry = _new("diagnostic_msgs/msg/DiagnosticStatus", 0, name, "", "", pairs)
    return _serialized(_new(KINDS["diagnostics"], _header(0), [entry]))


def plain(kind, value):
    return _serialized(_new(kind, value))


class Run(NamedTuple):
    """A row per step, and a column per joint."""

    joints: tuple
    stamp: np.ndarray
    reference: np.ndarray
    position: np.ndarray
    torque: np.ndarray

    def messages(self):
        """Return a (role, arrival, data) for each state, command and reference."""
        found = []
        for stamp, reference, position, torque in zip(*self[1:], strict=True):
            arrival = EPOCH + int(stamp - self.stamp[0])
            found += [
                ("states", arrival, joint_state(stamp, self.joints, position)),
                ("commands", arrival + 100_000, command(torque)),
                (
                    "reference",
                    arrival + 200_000,
                    joint_state(stamp, self.joints, reference, (), torque),
                ),
            ]
        return found

    def expected(self, rows=slice(None)):
        """Return the metrics of some rows, straight from their definitions."""
        error, torque = (self.reference - self.position)[rows], self.torque[rows]
        return {
            "mse": np.mean(error**2, axis=0),
            "rms": np.sqrt(np.mean(error**2, axis=0)),
            "max_error": np.abs(error).max(axis=0),
            "max_torque": np.abs(torque).max(axis=0),
            "rms_torque_change": np.sqrt(np.mean(np.diff(torque, axis=0) ** 2, axis=0)),
        }


def made_up_run(steps, joints=("shoulder", "elbow"), first_stamp=0, rate=100):
    rng = np.random.default_rng(steps)
    reference = np.sin(np.arange(steps)[:, None] / rate + np.arange(len(joints)))
    stamp = first_stamp + np.arange(steps) * (10**9 // rate)
    error, torque = rng.normal(size=(2, *reference.shape))
    return Run(tuple(joints), stamp, reference, reference - 0.01 * error, torque)


def open_bag(folder, split_bytes=10**9, config="", **settings):
    """Return our writer, started as the recorder starts it."""
    topics = [
        Topic(NAMES[topic.role], topic.message_type, topic.latched) for topic in TOPICS["arm"]
    ]
    notes = RunNotes(RecorderSettings(**settings), NAMES, config).encoded()
    return BagWriter(folder, topics, notes, split_bytes)


def write_batches(writer, messages, size=30):
    named = [(NAMES[role], arrival, arrival, data) for role, arrival, data in messages]
    for first in range(0, len(named), size):
        writer.write(named[first : first + size])


def our_bag(folder, messages, notes=None, **options):
    writer = open_bag(folder, **options)
    write_batches(writer, messages)
    writer.write((), notes)
    writer.close()
    return folder


def other_bag(folder, messages, storage="MCAP", names=NAMES, compression=None):
    """Write a bag as another recorder does. Digits may follow a role in `names`."""
    writer = Writer(folder, version=9, storage_plugin=StoragePlugin[storage])
    if compression:
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        connections = {
            role: writer.add_connection(
                names[role], KINDS[re.sub(r"\d", "", role)], typestore=STORE
            )
            for role in dict.fromkeys(role for role, _, _ in messages)
        }
        for role, arrival, data in sorted(messages, key=lambda message: message[1]):
            writer.write(connections[role], arrival, data)
    return folder


def read_by_rosbags(folder):
    """Return each topic's decoded messages, by the last part of its name."""
    with Reader(folder) as reader:
        found = {connection.topic.rpartition("/")[2]: [] for connection in reader.connections}
        for connection, _, data in reader.messages():
            message = STORE.deserialize_cdr(data, connection.msgtype)
            found[connection.topic.rpartition("/")[2]].append(message)
    return found


class Parsed(HTMLParser):
    """The tags of a page, and its text as a browser shows it."""

    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + " "

    def count(self, tag):
        return sum(name == tag for name, _ in self.tags)
