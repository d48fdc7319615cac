import os
import subprocess
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from support.ros import probe, wait_for
from support.small_node import small_node

from svmrl_ros.priority import Priority

allowed = pytest.mark.skipif(
    subprocess.run(["chrt", "--fifo", "50", "true"], capture_output=True).returncode != 0,
    reason="real-time priority is not allowed here",
)
WORKER = """
import threading
thread = threading.Thread(target=time.sleep, args=[600], daemon=True)
thread.start()
answer = thread.native_id
"""


@pytest.fixture
def ros():
    with probe() as started:
        yield started


def priority_of(thread):
    return os.sched_getparam(thread).sched_priority


def shown_priority(ros, node):
    messages = ros.collect(DiagnosticArray, "/diagnostics")
    node.run("from svmrl_ros.nodes.status import *; status = Diagnostics(node, 'small')")
    wait_for(lambda: node.run("status.publish(1, OK, '', {})") or messages, "a status")
    return {entry.key: entry.value for entry in messages[0].status[0].values}["priority"]


@allowed
def test_the_loop_and_the_middleware_get_it_and_other_work_does_not(ros):
    with small_node(ros.environment) as node:
        pid = node.popen.pid
        node.run("shield_loop(node)")
        assert priority_of(pid) == 0
        earlier = node.run(WORKER)
        node.run("shield_loop(node, Priority.GUARD)")
        later = node.run(WORKER)
        threads = {int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()}
        assert len(threads) > 4
        assert {t: priority_of(t) for t in threads} == {
            t: 0 if t in (earlier, later) else Priority.GUARD for t in threads
        }
        assert "SCHED_OTHER" in node.value("os.popen('chrt --pid $$').read()")
        assert shown_priority(ros, node) == "real-time 41"


@allowed
def test_a_loop_that_spins_loses_it_for_a_while_each_time(ros):
    with small_node(ros.environment) as node:
        node.run("shield_loop(node, Priority.CONTROLLER)")
        for _ in range(2):
            wait_for(lambda: priority_of(node.popen.pid) == Priority.CONTROLLER, "the priority")
            used = node.run("""
began = time.thread_time()
while os.sched_getparam(0).sched_priority:
    pass
answer = time.thread_time() - began
""")
            assert used < 0.5
        node.popen.stdin.close()
        assert node.popen.wait() == 0


def test_without_permission_it_says_so_and_goes_on(ros, capfd):
    forbid = ["prlimit", "--rtprio=0"]
    forbid += ["setpriv", "--bounding-set=-sys_nice"] * (os.geteuid() == 0)
    with small_node(ros.environment, forbid) as node:
        node.run("shield_loop(node, Priority.CONTROLLER)")
        wait_for(lambda: "rtprio" in capfd.readouterr().err, "the warning")
        assert shown_priority(ros, node) == "normal"
