from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.msg import Parameter, ParameterValue
from rcl_interfaces.srv import SetParameters
from std_msgs.msg import String
from support.ros import Program, probe, wait_for

from svmrl_ros.files import TWO_LINK_URDF
from svmrl_ros.nodes.runtime import LATCHED

NODE = "/svmrl_controller"


def test_no_request_ends_the_controller(tmp_path):
    module = "svmrl_ros.nodes.svmrl_controller"
    with probe() as ros, Program(tmp_path, module, environment=ros.environment) as controller:

        def change(number):
            request = {"transition": Transition(id=number)}
            return ros.call(ChangeState, f"{NODE}/change_state", **request).success

        def state():
            return ros.call(GetState, f"{NODE}/get_state").current_state.label

        for number in (0, Transition.TRANSITION_DEACTIVATE, 10, 255):
            assert not change(number)
            assert state() == "unconfigured"
        unknown = Parameter(name="use_sim_time", value=ParameterValue(type=99))
        results = ros.call(SetParameters, f"{NODE}/set_parameters", parameters=[unknown]).results
        assert not any(result.successful for result in results)

        # The node's own attempt to configure itself is now invalid too.
        assert change(Transition.TRANSITION_UNCONFIGURED_SHUTDOWN)
        description = String(data=TWO_LINK_URDF.read_text())
        ros.publisher(String, "/robot_description", LATCHED).publish(description)
        wait_for(lambda: "transition 1 refused" in controller.output, "the refusal")
        assert not change(Transition.TRANSITION_ACTIVATE)
        assert state() == "finalized"
        assert "Traceback" not in controller.output
