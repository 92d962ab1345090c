from hypothesis import given, settings
from hypothesis import strategies as st

from ternedge.cli.numerals import plain_numbers, possible_marks, readings

TO_COMMA = str.maketrans(".,", ",.")


@given(st.floats(-1e12, 1e12), st.sampled_from([".2f", ",.2f", ",.0f", ".3e"]))
def test_a_number_reads_back_with_either_mark(value, style):
    text = format(value, style)
    assert readings(text, ".") == readings(text.translate(TO_COMMA), ",") == [float(text.replace(",", ""))]


@settings(max_examples=300)
@given(st.text("0123.,-e _", min_size=1, max_size=6), st.sampled_from([".", ",", ".,"]))
def test_the_fast_path_agrees_with_the_careful_one(cell, marks):
    if (fast := plain_numbers([cell], marks)) is not None:
        assert readings(cell, marks) == fast.tolist()


def test_only_unambiguous_cells_decide_the_mark():
    assert possible_marks(["1.234", "1,234", "12", "01.02.2024", "a, b"]) == ".,"
    assert possible_marks(["1.234", "0,125"]) == ","
    assert possible_marks(["1,234", "1,234,567"]) == "."
