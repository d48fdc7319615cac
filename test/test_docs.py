import re
from pathlib import Path

import pytest

from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.sim.settings import SimulatorSettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_settings_page_lists_the_settings_that_exist():
    declared = {
        name
        for settings in (ControllerSettings(), SimulatorSettings())
        for name, _, rule in settings.declared()
        if not rule.per_run and not name.startswith("imperfections.")
    }
    tables = (ROOT / "docs" / "settings.md").read_text("utf-8").partition("## Other nodes")[0]
    assert set(re.findall(r"^\| `([\w.]+)`", tables, re.MULTILINE)) == declared
