import os
import signal

import numpy as np
import pytest

from svmrl_ros.control.safety.board import SLOTS, Board, Record, board_path
from svmrl_ros.errors import SvmrlError


def record(board, value):
    torque = np.full(7, float(value))
    return Record(
        board.token, board.token, 0.0, float(value), 1, False, True, False, (torque, -torque) * 2
    )


def test_the_last_claim_wins_and_a_dead_owners_record_stays(tmp_path):
    first, second = Board(tmp_path / "board"), Board(tmp_path / "board")
    first.write(record(first, 5))
    second.claim()
    first.claim()
    assert second.owner == first.token
    assert second.alive(first.token)
    first.close()
    third = Board(tmp_path / "board")
    assert not second.alive(first.token)
    assert third.read(first.token).torques[1].tolist() == [-5] * 7
    assert third.others() == []


def test_a_board_whose_file_was_deleted_can_still_be_joined(tmp_path):
    first = Board(tmp_path / "board")
    first.write(record(first, 5))
    (tmp_path / "board").unlink()
    second = Board(tmp_path / "board")
    assert second.alive(first.token)
    assert second.token % SLOTS != first.token % SLOTS


def test_a_writer_that_is_frozen_anywhere_leaves_a_whole_record(tmp_path):
    reader = Board(tmp_path / "board")
    if not (child := os.fork()):
        try:
            writer = Board(tmp_path / "board")
            for value in range(10**8):
                writer.write(record(writer, value))
                writer.claim()
        finally:
            os._exit(0)
    try:
        seen = set()
        while len(seen) < 300:
            os.kill(child, signal.SIGSTOP)
            os.waitpid(child, os.WUNTRACED)
            if reader.owner:
                found = reader.read(reader.owner)
                assert (found.torques[0] == found.heartbeat).all()
                assert (found.torques[1] == -found.heartbeat).all()
                seen.add(found.heartbeat)
            os.kill(child, signal.SIGCONT)
            os.sched_yield()
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    assert not reader.alive(reader.owner)


def test_a_torn_copy_gives_way_to_the_one_before(tmp_path):
    board = Board(tmp_path / "board")
    for value in (1, 2):
        board.write(record(board, value))
    place = board._memory.find(np.full(7, 2.0).tobytes())
    board._memory[place : place + 8] = bytes(8)
    assert board.read(board.token).heartbeat == 1


def test_each_arm_has_its_own_board_and_a_full_one_says_so(tmp_path):
    assert len({board_path(d, t) for d in (0, 1) for t in ("/a/commands", "/a_commands")}) == 4
    boards = [Board(tmp_path / "board") for _ in range(SLOTS)]
    with pytest.raises(SvmrlError, match="End the old ones"):
        Board(tmp_path / "board")
    boards[3].close()
    assert Board(tmp_path / "board").token % SLOTS == boards[3].token % SLOTS


def test_the_last_process_to_leave_removes_the_file(tmp_path):
    first, second = Board(tmp_path / "board"), Board(tmp_path / "board")
    first.leave()
    third = Board(tmp_path / "board")
    third.claim()
    assert second.owner == third.token
    second.leave()
    third.leave()
    assert not (tmp_path / "board").exists()
