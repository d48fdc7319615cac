import pytest
from support.arms import wheel

from svmrl_ros.cli.main import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    controller = "svmrl_controller: {{ros__parameters: {{{}}}}}".format
    for name, text in {
        "wheel.urdf": wheel(0.5),
        "broken.urdf": "<robot",
        "fast.csv": "time,spin\n0,0\n0.5,1\n",
        "typo.yaml": controller("limits.torqe: 5"),
        "range.yaml": controller("action.discount: 1.5"),
        "unlimited.yaml": controller("limits.torque_only: true"),
        "gravity.yaml": controller("driver_adds_gravity: false"),
        "clash.yaml": controller("seed: 1") + "\narm_sim: {ros__parameters: {seed: 2}}",
        "used/metrics.json": "{}",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "COMMAND"),
        ("fly", "invalid choice: 'fly'"),
        ("run --episode 3", "unrecognized arguments: --episode"),
        ("run --controller lqr", "controller: 'lqr' is not allowed. It must be one of pd, pid"),
        ("run --plant gazebo", "one of rk4, pybullet"),
        ("run --episodes 0", "episodes: '0' is not allowed"),
        ("run --seed -1", "seed: '-1' is not allowed"),
        ("run --config nowhere.yaml", "nowhere.yaml: no such settings file"),
        ("run --config typo.yaml", "typo.yaml: svmrl_controller: limits.torqe: no such setting"),
        ("run --config range.yaml", "range.yaml: action.discount: 1.5 is not allowed"),
        ("run --config clash.yaml", "seed differs between arm_sim and svmrl_controller"),
        ("run --urdf broken.urdf", "broken.urdf"),
        ("run --plant-urdf broken.urdf", "broken.urdf"),
        ("run --plant-urdf wheel.urdf", '"joint1" is not a joint'),
        ("run --urdf wheel.urdf --trajectory fast.csv", "fast.csv: spin moves at"),
        ("run --load wheel.urdf", "wheel.urdf"),
        ("run --realtime --rate 100", "at least 500 Hz"),
        ("run --gui --plant rk4", "Only PyBullet has a window"),
        ("run --gui", "DISPLAY is not set"),
        ("run --out used", "used: already holds a run"),
        ("run --out wheel.urdf", "cannot write a run there"),
        ("control --urdf wheel.urdf", "driver: is missing"),
        ("control --driver kuka", "'kuka' is not known"),
        (
            "control --driver generic --urdf wheel.urdf --joints elbow",
            "Its movable joints are spin",
        ),
        ("control --driver generic --config unlimited.yaml", "only a simulation may"),
        ("control --driver franka --config gravity.yaml", "the franka driver does add it"),
        ("control --driver generic --namespace 1st", "not a ROS name"),
        ("control --driver generic --trajectory nowhere.csv", "nowhere.csv: no such"),
        ("control --driver generic --load nowhere.npz", "nowhere.npz: no such"),
        ("bench speed --out used", "already holds files"),
    ],
)
def test_bad_input_gives_status_2_one_message_and_no_files(command, cause, capfd, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    assert main(command.split()) == 2
    output = capfd.readouterr()
    assert cause in output.err
    assert output.err.count("\n") == 1
    assert sorted(tmp_path.rglob("*")) == before
