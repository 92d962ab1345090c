from itertools import product

import numpy as np
import onnx
import pytest

import ternedge as te


def test_any_float_array_or_plain_list_gives_the_same_answer(small_export):
    file, frozen, x = small_export
    session, (expected,) = te.load(file), frozen.answers(x)
    strided = np.repeat(x, 2, axis=1)[:, ::2]
    for value in (x, x.astype(np.float64), x.tolist(), np.asfortranarray(x), strided, x.astype(">f4")):
        assert np.array_equal(session.run(value), expected)
    assert np.array_equal(session.run(input=x), expected)
    assert np.isfinite(session.run(np.full((1, 20), 3e38, np.float32))).all()


def test_single_rows_keep_their_own_answers_and_are_checked(small_export):
    file, frozen, x = small_export
    session = te.load(file)
    answers = [session.run(row[None]) for row in np.asfortranarray(x[:5])]
    assert np.array_equal(np.concatenate(answers), frozen.answers(x[:5])[0])
    for rows, wrong in product((1, 2), (np.nan, -np.nan, np.inf, -np.inf)):
        session.run(x[:rows])
        with pytest.raises(te.TernedgeError, match="must be finite"):
            session.run(np.where(np.arange(20) == 19, np.float32(wrong), x[:rows]))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.zeros((2, 19), np.float32), r"shape \[batch, 20\], not \[2, 19\]"),
        (np.zeros(20, np.float32), r"shape \[batch, 20\], not \[20\]"),
        (np.zeros((2, 20), np.uint8), "must be float32, not uint8"),
        (np.full((1, 20), "a"), "must be float32"),
        (np.float32([[0] * 20, [0] * 19 + [np.nan]]), r"holds NaN at \[1, 19\]"),
        (np.full((1, 20), 1e300), "finite in float32"),
        ([[1.0], [1.0, 2.0]], "not an array of numbers"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_bad_input_names_its_cause(small_export, value, message):
    with pytest.raises(te.TernedgeError, match=message):
        te.load(small_export[0]).run(value)


def test_wrong_arguments_list_the_inputs(small_export):
    session, x = te.load(small_export[0]), small_export[2]
    for arrays, named in (((), {}), ((x, x), {}), ((), {"x": x}), ((x,), {"input": x})):
        with pytest.raises(te.TernedgeError, match="takes the inputs input"):
            session.run(*arrays, **named)


def with_metadata(content, **changes):
    proto = onnx.load_from_string(content)
    kept = {
        entry.key: changes.get(entry.key.partition(".")[2], entry.value) for entry in proto.metadata_props
    }
    onnx.helper.set_model_props(proto, {key: value for key, value in kept.items() if value})
    return proto.SerializeToString()


@pytest.mark.parametrize("reader", ["load", "summary", "verify"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[: len(content) // 2], "truncated or is not an ONNX file"),
        (lambda content: b"a,b\n1,2\n", "not an ONNX file"),
        (lambda content: b"", "not a ternedge model"),
        (lambda content: with_metadata(content, format=""), "not a ternedge model"),
        (lambda content: with_metadata(content, format="2"), "version '2'.*upgrade ternedge"),
        (lambda content: with_metadata(content, manifest="{}"), "damaged metadata"),
        (None, "cannot read .*No such file"),
    ],
)
def test_a_bad_file_names_its_fault(small_export, path, reader, damage, message):
    if damage:
        path.write_bytes(damage(small_export[0].read_bytes()))
    with pytest.raises(te.TernedgeError, match=message):
        getattr(te, reader)(path)
