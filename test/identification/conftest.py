import pytest
from support.arms import COBOT
from support.logs import recorded

from svmrl_ros import fit


@pytest.fixture(scope="session")
def urdf(tmp_path_factory):
    (path := tmp_path_factory.mktemp("arm") / "cobot.urdf").write_text(COBOT)
    return path


@pytest.fixture(scope="session")
def folder(tmp_path_factory, urdf):
    """The files of a fit to one log, which has predicted another from its positions alone."""
    path = tmp_path_factory.mktemp("fit")
    validation = recorded(1, 5.0).save(path / "other.csv", ends=("",))
    return fit(recorded().save(path / "log.csv"), urdf, validation).save(path / "out")
