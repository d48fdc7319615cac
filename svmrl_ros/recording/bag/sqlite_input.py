"""Reading an SQLite file of rosbag2, as far as it goes."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from svmrl_ros.recording.bag.contents import MAX_RECORD_BYTES, Findings, Message


def read_sqlite(path: Path, wanted: Callable[[str], bool], findings: Findings) -> Iterator[Message]:
    """Yield the messages of the wanted topics in the order in which they were written."""
    # A killed recorder may leave its newest messages in a write-ahead log. Without one, SQLite
    # need not make lock files, so the bag may lie in a read-only folder.
    access = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{access}", uri=True)) as database:
            # Without this, SQLite refuses a file that is shorter than its header says.
            database.execute("PRAGMA writable_schema = ON")
            topics = {}
            for number, name, kind in database.execute("SELECT id, name, type FROM topics"):
                findings.types[str(name)] = str(kind)
                if wanted(str(name)):
                    topics[number] = str(name)
            rows = database.execute(
                "SELECT topic_id, timestamp, data FROM messages "
                f"WHERE topic_id IN ({', '.join('?' * len(topics))}) "
                "AND typeof(timestamp) = 'integer' AND typeof(data) = 'blob' "
                "AND length(data) <= ? ORDER BY id",
                [*topics, MAX_RECORD_BYTES],
            )
            for number, received, data in rows:
                findings.bytes_read += len(data)
                yield topics[number], received, received, data
    except (sqlite3.Error, UnicodeDecodeError) as error:
        findings.report(
            f"{path.name} is cut off or damaged ({error}). "
            "Whatever was recorded after the damage is missing."
        )
