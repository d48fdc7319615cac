"""The `svm_a2c` node, which trains an agent on a Gymnasium task and publishes its progress."""

import array
import os
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Float64, Int64, Int64MultiArray, MultiArrayDimension
from std_srvs.srv import Trigger
from tqdm import tqdm

from svmrl_ros.agents.training import Episode, Training
from svmrl_ros.errors import SvmrlError
from svmrl_ros.nodes.delivery import (
    KEEP_ALL,
    PATIENCE_SECONDS,
    await_delivery,
    heard_by,
    publish_surely,
)
from svmrl_ros.nodes.parameters import declare_settings, read_settings
from svmrl_ros.nodes.runtime import Callbacks, run_node
from svmrl_ros.parameter_files import parameter_file
from svmrl_ros.recording.run_folder import (
    CONFIG_NAME,
    METRICS_NAME,
    MODEL_NAME,
    REPORT_NAME,
    claim_folder,
    output_folder,
    writing_to,
)
from svmrl_ros.recording.training import TrainerSettings, numbered_policy, save_outputs, summary
from svmrl_ros.signals import Signals
from svmrl_ros.topics import EPISODE_RETURN, EPISODE_STEPS, POLICY

NAME = "svm_a2c"
# Beyond this many states, a message with an entry for each would be mostly padding.
MAX_DENSE_STATES = 100_000


def policy_message(training: Training) -> Int64MultiArray:
    """Return an action for each state in order, or on a huge task (state, action) pairs.

    Of continuous states, it takes the sampled ones.
    """
    spaces = training.task.spaces
    if spaces.observed:
        labels = ["sampled_state"]
        table = np.array(training.sampled_actions(), dtype=np.int64)
    elif spaces.states <= MAX_DENSE_STATES:
        labels, policy = ["state"], numbered_policy(training)
        table = np.full(spaces.states, spaces.first_action, dtype=np.int64)
        table[np.array(policy["states"]) - spaces.first_state] = policy["actions"]
    else:
        labels, policy = ["visited", "state_and_action"], numbered_policy(training)
        table = np.array([policy["states"], policy["actions"]], dtype=np.int64).T
    message = Int64MultiArray(data=array.array("q", table.tobytes()))
    message.layout.dim = [
        MultiArrayDimension(label=label, size=size, stride=stride)
        for label, size, stride in zip(labels, table.shape, (table.size, 2), strict=False)
    ]
    return message


class Trainer:
    """Runs one training after another, each with a folder of its own."""

    def __init__(self, node: Node, settings: TrainerSettings, signals: Signals) -> None:
        self._node = node
        self._settings = settings
        self._signals = signals
        self._next: Training | None = Training(settings)
        self._out = _first_folder(settings)
        self._steps = node.create_publisher(Int64, EPISODE_STEPS.name, KEEP_ALL)
        self._return = node.create_publisher(Float64, EPISODE_RETURN.name, KEEP_ALL)
        self._policy = node.create_publisher(Int64MultiArray, POLICY.name, KEEP_ALL)
        self._callbacks = Callbacks(node)
        self._trainings = 0

    def run(self) -> int:
        """Train, and then wait for restarts unless one training was asked for."""
        if self._settings.recorded:
            self._await_recorder()
        self._node.create_service(Trigger, f"{NAME}/restart", self._restart)
        finished = False
        while not self._signals.received and (self._next or not self._settings.once):
            if training := self._next:
                self._next = None
                self._train(training)
                finished = training.finished
            else:
                self._callbacks.serve(0.1)
        return 0 if finished and not self._next else self._signals.exit_status

    def _train(self, training: Training) -> None:
        config = parameter_file({NAME: training.settings})
        folder = self._folder(config)
        total = training.settings.episodes
        try:
            with tqdm(total=total, unit="episode", disable=not self._settings.once) as progress:
                while not (training.finished or self._next or self._signals.received):
                    if episode := training.step():
                        self._publish(episode, training)
                        progress.update()
                    self._callbacks.serve_if_due()
        finally:
            if training.episodes:
                save_outputs(training, folder, config)
                print(*summary(training), f"Report: {folder / REPORT_NAME}", sep="\n", flush=True)
            await_delivery(self._steps, self._return, self._policy)
        training.close()

    def _publish(self, episode: Episode, training: Training) -> None:
        publish_surely(self._steps, Int64(data=episode.steps))
        publish_surely(self._return, Float64(data=episode.total_reward))
        publish_surely(self._policy, policy_message(training))

    def _restart(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        """Train afresh with the parameters as they are now. If they are wrong, nothing changes."""
        names = [name for name, _, _ in self._settings.declared()]
        try:
            values = {name: self._node.get_parameter(name).value for name in names}
            self._next = Training(self._settings.updated(values))
        except SvmrlError as error:
            response.message = str(error)
        else:
            response.success = True
            response.message = f"Training {values['algo']} on {values['env']} afresh."
        return response

    def _folder(self, config: str) -> Path:
        """Return the folder of the next training, with its settings file in it."""
        folder = self._out
        if self._trainings:
            folders = (self._out / f"restart-{number}" for number in count(1))
            folder = next(path for path in folders if not os.path.lexists(path))
        self._trainings += 1
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)
            # The command that starts a recorder too has written the settings of both.
            if folder != self._out or not self._settings.recorded:
                (folder / CONFIG_NAME).write_text(config, encoding="utf-8")
        return folder

    def _await_recorder(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        for publisher in (self._steps, self._return, self._policy):
            while not (self._signals.received or heard_by(self._node, publisher, ["recorder"])):
                if time.monotonic() > deadline:
                    raise SvmrlError(f"no recorder has listened for {PATIENCE_SECONDS:g} s.")
                self._callbacks.serve(0.02)


def _first_folder(settings: TrainerSettings) -> Path:
    if not (settings.recorded and settings.out):
        return claim_folder(settings.out)
    # The command has claimed the folder, and the recorder may have begun its bag.
    return output_folder(settings.out, (METRICS_NAME, MODEL_NAME, REPORT_NAME))


def _work(node: Node, signals: Signals) -> int:
    settings = read_settings(node, TrainerSettings())
    declare_settings(node, settings, writable=True)
    return Trainer(node, settings, signals).run()


def main() -> int:
    """Train, and stay up for restarts until a signal comes."""
    return run_node(NAME, _work)


if __name__ == "__main__":
    sys.exit(main())
