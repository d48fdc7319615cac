"""`metadata.yaml`, the table of contents of a rosbag2 folder."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from svmrl_ros.errors import InputError
from svmrl_ros.files import read_text, replacing
from svmrl_ros.recording.bag.contents import END_NOTE, Topic

METADATA_NAME = "metadata.yaml"
MAX_METADATA_MEGABYTES = 20
# The newest that Humble parses: version 9 writes the QoS profiles as a list instead of as text.
_VERSION = 8
_ROOT = "rosbag2_bagfile_information"


@dataclass(frozen=True)
class FileSummary:
    """One file of a bag: when its first and last messages came in ns, and how many per topic."""

    name: str
    start: int = 0
    end: int = 0
    counts: Counter[str] = field(default_factory=Counter)

    def extended(self, start: int, end: int, counts: Counter[str]) -> "FileSummary":
        """Return the summary after a further batch of messages."""
        first = self.start if self.counts else start
        return FileSummary(self.name, first, end, self.counts + counts)


class Listing(NamedTuple):
    """What a bag's `metadata.yaml` says: its files, its topics, and why our recorder ended."""

    files: list[str]
    types: dict[str, str]
    counts: Counter[str]
    end: str


@cache
def offered_qos(topic: Topic) -> str:
    """Return the QoS with which `ros2 bag play` publishes a topic, in rmw's numbers."""
    if not topic.latched:
        return ""
    forever = {"sec": 9223372036, "nsec": 854775807}
    keep_last = reliable = transient_local = automatic = 1
    profile = {
        "history": keep_last,
        "depth": 1,
        "reliability": reliable,
        "durability": transient_local,
        "deadline": dict(forever),
        "lifespan": dict(forever),
        "liveliness": automatic,
        "liveliness_lease_duration": dict(forever),
        "avoid_ros_namespace_conventions": False,
    }
    return yaml.safe_dump([profile], sort_keys=False)


def write_metadata(
    folder: Path, topics: Sequence[Topic], files: Sequence[FileSummary], notes: Mapping[str, str]
) -> None:
    """Replace a bag's `metadata.yaml`."""
    whole = FileSummary("")
    for file in files:
        if file.counts:
            whole = whole.extended(file.start, file.end, file.counts)
    information = {
        "version": _VERSION,
        "storage_identifier": "mcap",
        **_extent(whole),
        "topics_with_message_count": [
            {
                "topic_metadata": {
                    "name": topic.name,
                    "type": topic.message_type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": offered_qos(topic),
                    "type_description_hash": "",
                },
                "message_count": whole.counts[topic.name],
            }
            for topic in topics
        ],
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [file.name for file in files],
        "files": [{"path": file.name, **_extent(file)} for file in files],
        "custom_data": dict(notes),
        "ros_distro": os.environ.get("ROS_DISTRO", ""),
    }
    with replacing(folder / METADATA_NAME) as stream:
        stream.write(yaml.safe_dump({_ROOT: information}, sort_keys=False).encode())


def read_metadata(folder: Path) -> Listing:
    """Read a bag's `metadata.yaml`, or raise `InputError` if it is absent or damaged."""
    path = folder / METADATA_NAME
    text = read_text(path, "bag metadata file", MAX_METADATA_MEGABYTES)
    try:
        # The base loader leaves every scalar as text, which `str.strip` and `int` then demand.
        information = yaml.load(text, yaml.BaseLoader)[_ROOT]
        files = [Path(name).name for name in information["relative_file_paths"]]
        notes = information.get("custom_data")
        end = str.strip(notes.get(END_NOTE, "")) if isinstance(notes, dict) else ""
        listing = Listing(files, {}, Counter(), end)
        for entry in information["topics_with_message_count"]:
            name = str.strip(entry["topic_metadata"]["name"])
            listing.types[name] = str.strip(entry["topic_metadata"]["type"])
            listing.counts[name] += int(entry["message_count"])
    except (yaml.YAMLError, RecursionError, KeyError, TypeError, ValueError):
        raise InputError(f"{path}: this is not rosbag2's metadata.") from None
    return listing


def _extent(file: FileSummary) -> dict[str, Any]:
    return {
        "duration": {"nanoseconds": file.end - file.start},
        "starting_time": {"nanoseconds_since_epoch": file.start},
        "message_count": file.counts.total(),
    }
