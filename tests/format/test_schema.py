import pytest

from ternedge import Schema, TernedgeError


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"labels": (0, 1)}, "labels must be a sequence of strings"),
        ({"columns": "ab"}, "columns must be a sequence of strings"),
        ({"columns": ("a", "a")}, "hold a name twice"),
        ({"columns": ("a",), "categories": {"b": ("x",)}}, "'b', which is not among its columns"),
        ({"fill": {"a": 1.0}}, "'a', which is not among its columns"),
    ],
)
def test_a_schema_that_contradicts_itself_is_refused(fields, message):
    with pytest.raises(TernedgeError, match=message):
        Schema(**fields)
