"""A node that holds an arm, with its output blocked."""

import os
import pty
import signal
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from rcl_interfaces.msg import Log
from support.ros import probe, wait_for
from support.small_node import small_node

from svmrl_ros.console import MAX_LINES
from svmrl_ros.nodes.runtime import latched


@pytest.fixture
def ros():
    with probe() as started:
        yield started


def read_until(descriptor, words):
    os.set_blocking(descriptor, False)
    text = bytearray()

    def arrived():
        with suppress(BlockingIOError):
            while chunk := os.read(descriptor, 1 << 16):
                text.extend(chunk)
        return words.encode() in text

    wait_for(arrived, words)
    return text.decode()


def test_ctrl_s_holds_up_nothing_and_a_kill_loses_no_words(ros, tmp_path):
    rosout = ros.collect(Log, "/rosout", latched(100))
    screen, terminal = pty.openpty()
    termios.tcflow(terminal, termios.TCOOFF)
    environment = ros.environment | {"ROS_LOG_DIR": str(tmp_path)}
    with small_node(environment, stdout=terminal, stderr=terminal) as node:
        node.run("log.warn('ours'); node.get_logger().info('by rclpy'); print('plain', flush=True)")
        node.run("import ctypes; ctypes.CDLL(None).dprintf(1, b'from C\\n')")
        wait_for(lambda: {"ours", "by rclpy"} <= {entry.msg for entry in rosout}, "/rosout")
        assert {entry.msg: entry.level for entry in rosout}["ours"] == 30
        node.send("log.warn('last words'); os.kill(os.getpid(), 9)")
        assert node.popen.wait() == -signal.SIGKILL
    termios.tcflow(terminal, termios.TCOON)
    shown = read_until(screen, "last words")
    assert all(words in shown for words in ("ours", "by rclpy", "plain", "from C"))
    assert list(tmp_path.iterdir()) == []
    os.close(screen), os.close(terminal)


def test_a_full_pipe_loses_the_oldest_lines_and_keeps_the_traceback(ros):
    reader, pipe = os.pipe()
    with small_node(ros.environment, stdout=pipe, stderr=pipe) as node:
        # In bursts that fit the relay's own pipe, and each only once that is empty.
        node.run(f"""
import fcntl, termios
for burst in range({3 * MAX_LINES // 200}):
    os.write(2, 200 * (b"." * 99 + b"\\n"))
    while any(fcntl.ioctl(2, termios.FIONREAD, bytes(4))):
        time.sleep(0.001)
""")
        node.send("raise KeyError('the cause')")
        assert node.popen.wait() == 1
    shown = read_until(reader, "KeyError: 'the cause'")
    assert "lines were lost while the output was blocked" in shown
    assert MAX_LINES <= shown.count("\n") < 2 * MAX_LINES
    os.close(reader), os.close(pipe)


def test_output_on_a_full_disk_ends_nothing(ros):
    with (
        Path("/dev/full").open("w") as full,
        small_node(ros.environment, stdout=full, stderr=full) as node,
    ):
        for _ in range(20):
            node.run("log.info('news'); print('more', flush=True)")
        node.popen.stdin.close()
        assert node.popen.wait() == 0
