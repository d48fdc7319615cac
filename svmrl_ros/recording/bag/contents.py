"""What a bag holds, whichever storage it is in."""

from dataclasses import dataclass, field
from typing import NamedTuple

from svmrl_ros.files import MEGABYTE

# The name of our MCAP metadata records, whose entries are the bag's notes.
NOTES_RECORD = "svmrl"
# The note that says why a recording ended, and its value if all went well.
END_NOTE = "end"
CLOSED = "closed"
# The largest chunk or message that is ever unpacked.
MAX_RECORD_BYTES = 128 * MEGABYTE


class Topic(NamedTuple):
    """A recorded topic. `latched` ones are played back transient-local."""

    name: str
    message_type: str
    latched: bool = False


# The topic's name, when it was received and sent in ns since the epoch, and the serialized message.
Message = tuple[str, int, int, bytes]


@dataclass
class Findings:
    """What reading has turned up so far, apart from the messages.

    Attributes:
        types: The message type of each topic.
        notes: The entries of our metadata records. A later one replaces an earlier one.
        problems: A sentence for each thing that is missing or damaged.
        bytes_read: About how much of the files the last pass has got through.
    """

    types: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    bytes_read: int = 0

    def report(self, problem: str) -> None:
        """Add a problem, once however often the bag is read."""
        if problem not in self.problems:
            self.problems.append(problem)
