from rclpy.node import Node
from std_msgs.msg import Float64MultiArray
from support.ros import probe, wait_for

from svmrl_ros.nodes.status import hand_back_advice, namesake_refusal


def test_a_release_is_refused_only_where_another_arm_would_get_it_too():
    with probe() as ros:

        def controller(namespace, topic):
            node = Node("svmrl_controller", namespace=namespace, context=ros.node.context)
            node.create_publisher(Float64MultiArray, topic, 1)
            return node

        ours = controller("/", "/left")
        others = [controller("/", "/left"), controller("/elsewhere", "/third")]
        wait_for(lambda: ours.count_publishers("/third"), "the graph")
        assert namesake_refusal(ours, "/left") == ""
        assert "/svmrl_controller/release" in hand_back_advice(ours, "/left")

        others.append(controller("/", "/right"))
        assert "both arms" in wait_for(lambda: namesake_refusal(ours, "/left"), "a refusal")
        assert "release" not in hand_back_advice(ours, "/left")
