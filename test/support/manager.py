"""A stand-in for ros2_control's controller_manager."""

from svmrl_ros.control.switching.manager import (
    LIST,
    LOAD,
    START_FROM_STATE,
    SWITCH,
    Answer,
    Controller,
)

EFFORT, POSITION = "effort_controller", "arm_controller"


class StandInManager:
    """Keeps the states of controllers. A strict switch does all that is asked, or nothing.

    Attributes:
        declared: The command interfaces of each controller that can be loaded.
        broken: Controllers that fail to start, after the others have been stopped.
        on_switch: Is told whether the effort controller is active.
    """

    name = "/controller_manager"

    def __init__(self, joints, on_switch=lambda effort: None):
        self.declared = {
            EFFORT: [f"{joint}/effort" for joint in joints],
            POSITION: [f"{joint}/position" for joint in joints],
            "broadcaster": [],
        }
        self.kinds = {POSITION: "joint_trajectory_controller/JointTrajectoryController"}
        self.states = {POSITION: "active", "broadcaster": "active"}
        self.broken, self.calls, self.on_switch = set(), [], on_switch
        self.there, self.deaf, self._answer = True, set(), None

    @property
    def active(self):
        return {name for name, state in self.states.items() if state == "active"} - {"broadcaster"}

    @property
    def switches(self):
        return [fields for service, fields in self.calls if service == SWITCH]

    def present(self):
        return self.there

    def send(self, call):
        answer = self.serve(*call)
        self._answer = None if call.service in self.deaf else answer

    def answer(self):
        return self._answer

    def serve(self, service, fields):
        self.calls.append((service, fields))
        if service == LIST:
            return Answer(True, "", [self._listed(*pair) for pair in self.states.items()])
        if service == SWITCH:
            return self.switch(fields["activate_controllers"], fields["deactivate_controllers"])
        if service == START_FROM_STATE:
            return Answer(True)
        name = fields["name"]
        before, after = (None, "unconfigured") if service == LOAD else ("unconfigured", "inactive")
        if ok := name in self.declared and self.states.get(name) == before:
            self.states[name] = after
        return Answer(ok)

    def switch(self, on, off):
        wanted = dict.fromkeys(on, "inactive") | dict.fromkeys(off, "active")
        if any(self.states.get(name) != state for name, state in wanted.items()):
            return Answer(False, "a controller is not in the state that the switch needs")
        self.states |= dict.fromkeys(off, "inactive")
        self.states |= {name: "active" for name in on if name not in self.broken}
        self.on_switch(EFFORT in self.active)
        failed = self.broken.intersection(on)
        return Answer(not failed, "a controller failed to start" * bool(failed))

    def _listed(self, name, state):
        interfaces = self.declared[name]
        claimed, required = interfaces * (state == "active"), interfaces * (state != "unconfigured")
        return Controller(name, state, claimed, required, self.kinds.get(name, ""))
