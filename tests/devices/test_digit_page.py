import json

import pytest

from tools.platforms import missing_for_web, run_node


def test_the_page_reads_digits_drawn_with_the_mouse(tmp_path):
    if reason := missing_for_web("chromium"):
        pytest.skip(reason)
    done = run_node("tests/devices/draw_digits.mjs", tmp_path / "page.png")
    assert done.returncode == 0, done.stderr
    page = json.loads(done.stdout)
    assert sum(found == str(digit) for digit, found in enumerate(page["read"])) >= 8, page
    assert page["cleared"] == ""
