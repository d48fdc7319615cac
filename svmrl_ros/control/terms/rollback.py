"""Taking back what was learned just before a fault."""

from collections.abc import Sequence
from contextlib import suppress

from svmrl_ros.arrays import Snapshot
from svmrl_ros.control.terms.term import Term
from svmrl_ros.errors import InputError

KEEP_SECONDS = 1.0


class Undo:
    """Keeps copies of the learners, so that the last one to two seconds can be unlearned.

    An arm that coasts or falls because its driver ignores us looks like one with a new load, until
    its error passes a limit. What it taught meanwhile is nonsense.
    """

    def __init__(self, terms: Sequence[Term], period: float) -> None:
        self._terms = terms
        self._interval = round(KEEP_SECONDS / period)
        self._copies: list[list[Snapshot]] = []
        self._steps = 0

    def forget(self) -> None:
        """Trust all that has been learned."""
        self._copies, self._steps = [], 0

    def before_learning(self) -> None:
        """Count a step that may change the learners."""
        if self._steps % self._interval == 0:
            self._copies = [*self._copies[-1:], [term.export_state() for term in self._terms]]
        self._steps += 1

    def roll_back(self) -> None:
        """Return to the older copy."""
        for snapshots in self._copies[:1]:
            for term, snapshot in zip(self._terms, snapshots, strict=True):
                # A learner that had already stopped being finite is the supervisor's to deal with.
                with suppress(InputError):
                    term.restore_state(snapshot)
        self.forget()
