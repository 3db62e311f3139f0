import json

import numpy as np
import pytest

from context_proposals.evaluation.report import Chart, Report, Table

ODD_NAME = "<b>$a_{|\x1b$"
TABLE = Table("Title", {ODD_NAME: {"share": np.float32(12.345), "n": np.int64(3), "none": np.nan}})
REPORT = Report({}, {"table": TABLE, "chart": Chart("", ("x", "y"), {ODD_NAME: ([1], [np.inf])})})


def test_json_is_strict():
    assert json.loads(REPORT.as_json(), parse_constant=pytest.fail) == {
        "about": {},
        "table": {ODD_NAME: {"share": 12.345, "n": 3, "none": None}},
        "chart": {ODD_NAME: {"x": [1], "y": [None]}},
    }


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_name_stays_text_in_the_terminal_and_on_the_page():
    row = REPORT.as_text().splitlines()[-1]
    assert [cell.strip() for cell in row.split("|")[1:-1]] == ["<b>$a_{  $", "12.3", "3", "-"]
    pytest.importorskip("matplotlib")
    from context_proposals.evaluation.page import as_html

    assert "&lt;b&gt;$a_" in as_html(REPORT)
