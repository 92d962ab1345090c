import numpy as np
import pytest

from ternedge import QatConfig, SteTrainer, TernedgeError
from ternedge.rust_compat.arithmetic import threshold_of
from tests.rust_compat.recordings import (
    FILES,
    PROBE_THRESHOLD,
    assert_same,
    each_recording,
    fresh_trainer,
    read,
    samples,
)


def small_trainer(**settings):
    return SteTrainer(np.full((3, 2), 0.5), np.full((2, 2), -0.5), QatConfig(**settings))


def test_every_recording_is_present():
    assert len(FILES) == 9


@each_recording
def test_step_losses_equal_the_rust(path):
    given, expected = read(path)
    trainer = fresh_trainer(given)
    assert_same([trainer.train_step(*pair) for pair in samples(given)], expected["first_epoch_step_losses"])


@each_recording
def test_training_equals_the_rust(path):
    given, expected = read(path)
    trainer = fresh_trainer(given)
    result = trainer.train(samples(given))
    mlp = trainer.finalize()
    trits, *skipped = mlp.forward(given["probes"], PROBE_THRESHOLD)
    actual = vars(result) | {
        "w1_latent": trainer.w1_latent,
        "w2_latent": trainer.w2_latent,
        "thresholds": [threshold_of(np.abs(w)) for w in (trainer.w1_latent, trainer.w2_latent)],
        "w1_trits": mlp.w1,
        "w2_trits": mlp.w2,
        "probe_output_trits": trits,
        "probe_skipped": skipped,
    }
    for name in expected.keys() - {"first_epoch_step_losses"}:
        assert_same(actual[name], expected[name])


@pytest.mark.parametrize(("log_every", "epochs"), [(2, ["2/5", "4/5"]), (0, [])])
def test_log_every(capsys, log_every, epochs):
    small_trainer(epochs=5, log_every=log_every).train([([1, 2, 3], [1, -1])])
    assert [line.split()[1] for line in capsys.readouterr().err.splitlines()] == epochs


def test_the_callers_weights_are_left_alone():
    w1, w2 = np.full((3, 2), 0.5, np.float32), np.full((2, 2), -0.5, np.float32)
    trainer = SteTrainer(w1, w2)
    trainer.train_step([1, 2, 3], [1, 1])
    assert (w1 == 0.5).all() and (trainer.w1_latent != 0.5).all()


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([], "no samples"),
        ([([1, 2, 3], [1, 1]), ([1, 2, 3], [1, 1, 1])], r"target of sample 1 must have shape \(2,\)"),
        ([([1, 2], [1, 1])], r"input of sample 0 must have shape \(3,\)"),
        ([([1, np.nan, 3], [1, 1])], "NaN"),
        ([("abc", [1, 1])], "array of numbers"),
    ],
)
def test_bad_samples_are_refused_before_any_step(pairs, message):
    trainer = small_trainer()
    with pytest.raises(TernedgeError, match=message):
        trainer.train(pairs)
    assert (trainer.w1_latent == 0.5).all()


@pytest.mark.parametrize("w1", [np.zeros(5), np.zeros((2, 3))], ids=["short", "transposed"])
def test_from_f32_checks_sizes(w1):
    with pytest.raises(TernedgeError, match=r"w1 must have shape \(3, 2\)"):
        SteTrainer.from_f32(3, 2, 2, w1, np.zeros(4))


@pytest.mark.parametrize("setting", [{"lr": np.nan}, {"epochs": -1}, {"clip_threshold": -1.0}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(TernedgeError, match=next(iter(setting))):
        QatConfig(**setting)
