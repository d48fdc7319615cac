"""Real ROS processes for tests, on a domain of their own."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import psutil
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from svmrl_ros.cli.bringup.domain import private_domain
from svmrl_ros.nodes.runtime import reliable

PATIENCE = 60.0


def wait_for(condition, what="the condition"):
    """Return the condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


class Program:
    """A Python module in a process group of its own, with its output in a file."""

    def __init__(self, folder, module, *arguments, environment=None):
        self.log = folder / f"{module}-{time.monotonic_ns()}.log"
        with self.log.open("w") as log:
            self.popen = subprocess.Popen(
                [sys.executable, "-m", module, *map(str, arguments)],
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )

    @property
    def output(self):
        return self.log.read_text()

    def members(self):
        """Every live process of the group, orphans included."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(process.pid) == self.popen.pid and process.status() != "zombie":
                    found.append(process)
        return found

    def node(self, name):
        module = f"svmrl_ros.nodes.{name}"
        return wait_for(lambda: [p for p in self.members() if module in p.cmdline()], name)[0]

    def signal_group(self, number):
        """Send a signal as a terminal does."""
        os.killpg(self.popen.pid, number)

    def wait(self):
        return self.popen.wait(2 * PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        with suppress(ProcessLookupError):
            self.signal_group(9)
        self.popen.wait()
        if kind is not None:
            print(self.output)


def svmrl(folder, *arguments, environment=None):
    return Program(folder, "svmrl_ros.cli", *arguments, environment=environment)


class Probe:
    """A node that spins in the background."""

    def __init__(self, node, environment):
        self.node = node
        self.environment = environment

    def collect(self, kind, topic, qos=None, raw=False):
        """Return a list that fills with the topic's messages."""
        messages = []
        self.node.create_subscription(
            kind, topic, lambda message: messages.append(message), qos or reliable(1000), raw=raw
        )
        return messages

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        wait_for(client.service_is_ready, service)
        future = client.call_async(kind.Request(**fields))
        wait_for(future.done, f"an answer from {service}")
        return future.result()

    def publisher(self, kind, topic, qos=None, subscribers=1):
        """Return a publisher once it has subscribers."""
        publisher = self.node.create_publisher(kind, topic, qos or reliable(1000))
        wait_for(lambda: publisher.get_subscription_count() >= subscribers, topic)
        return publisher


@contextmanager
def probe():
    """Yield a `Probe` on a free domain. Start programs with its `environment`."""
    with private_domain() as environment:
        context = rclpy.Context()
        rclpy.init(
            args=[],
            context=context,
            domain_id=int(environment["ROS_DOMAIN_ID"]),
            signal_handler_options=SignalHandlerOptions.NO,
        )
        node = rclpy.create_node("probe", context=context)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(node)
        done = threading.Event()

        def spin():
            while not done.is_set():
                executor.spin_once(timeout_sec=0.05)

        thread = threading.Thread(target=spin)
        thread.start()
        try:
            yield Probe(node, environment)
        finally:
            done.set()
            thread.join()
            executor.shutdown()
            node.destroy_node()
            rclpy.shutdown(context=context)
