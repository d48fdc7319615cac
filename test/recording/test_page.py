import numpy as np
import pytest
from support.bags import Parsed

from svmrl_ros.errors import SvmrlError
from svmrl_ros.recording.page import Page, literal, new_figure
from svmrl_ros.recording.text import cell_text

MARKUP = '"></title></pre><script>alert(1)</script><b id="x">&amp;'


def test_everything_on_a_page_stays_text():
    page = Page(MARKUP)
    page.heading(MARKUP)
    page.paragraph(MARKUP)
    page.notice(MARKUP)
    page.listing(MARKUP, MARKUP)
    page.table([MARKUP], [[MARKUP]], MARKUP)
    page.table([MARKUP], [[MARKUP]], MARKUP, folded=True)
    page.figure(new_figure()[0], MARKUP)
    parsed = Parsed(page.html())
    assert parsed.count("script") == parsed.count("b") == 0
    assert parsed.text.count(MARKUP) == 14
    (image,) = [attributes for tag, attributes in parsed.tags if tag == "img"]
    assert image["alt"] == MARKUP
    assert image["src"].startswith("data:image/png;base64,")


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_name_is_never_taken_for_a_formula_or_hidden():
    figure, axes = new_figure()
    for name in ("_elbow", r"$\nonsense{$", "関節\n1"):
        axes[0, 0].plot([0, 1], label=literal(name))
    assert len(axes[0, 0].legend().texts) == 3
    Page("names").figure(figure)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.034681, "0.03468"), (np.int64(12000), "12,000"), (12345.6, "12,346"), (np.nan, "–")],
)
def test_cells(value, text):
    assert cell_text(value) == text


def test_a_page_that_cannot_be_saved_says_why(tmp_path):
    with pytest.raises(SvmrlError, match="No such file"):
        Page("lost").save(tmp_path / "absent" / "page.html")
