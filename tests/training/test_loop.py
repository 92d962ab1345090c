import copy
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import ternedge as te
from tools.architectures import small_transformer


def task(rows=600):
    x = torch.randn(rows, 8, generator=torch.Generator().manual_seed(1))
    return x, (x[:, 0] * x[:, 1] > 0).long()


def network(norm=True, dropout=0.1):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(8, 48), *[nn.BatchNorm1d(48)] * norm, nn.ReLU(), nn.Dropout(dropout), nn.Linear(48, 2)
    )


def fit(model, data, **options):
    return te.fit(
        model, data, **{"epochs": 12, "batch_size": 32, "learning_rate": 0.02, "progress": False} | options
    )


@pytest.mark.parametrize("activations", ["int8", "ternary", "dynamic"])
def test_it_learns_and_shows_its_progress(activations, capsys):
    x, y = task(900)
    model = te.ternarize(network(), activations)
    report = fit(model, (x[:600], y[:600]), validation=(x[600:], y[600:]), progress=True)
    assert report.score > 0.85 and not model.training
    assert report.epochs[-1].zeros.keys() == {"0", "4"} and report.epochs[0].flips > report.epochs[-1].flips
    assert "validation accuracy" in capsys.readouterr().err and te.finalize(model, x).agreement > 0.98


@pytest.mark.parametrize("size", [0.001, 100])
@pytest.mark.parametrize("norm", [False, True])
def test_it_trains_from_tiny_or_huge_weights_under_weight_decay(size, norm):
    model = network(norm)
    for layer in (model[0], model[-1]):
        layer.weight.data *= size
    assert fit(te.ternarize(model), task(), validation=task(), weight_decay=0.1).score > 0.85


def test_regression_from_numpy_arrays():
    x = task()[0].double().numpy()
    model = te.ternarize(nn.Sequential(nn.Linear(8, 64), nn.SiLU(), nn.Linear(64, 1)))
    report = fit(model, (x, x[:, 0] - x[:, 1]), validation=(x, x[:, 0] - x[:, 1]))
    assert report.epochs[-1].metric == "RMSE" and report.score < 0.25


def test_a_teacher_is_enough_without_labels():
    x, y = task()
    teacher = network()
    fit(teacher, (x, y))
    before = copy.deepcopy(teacher.state_dict())
    student = te.ternarize(network())
    fit(student, DataLoader(TensorDataset(x), 32, shuffle=True), teacher=teacher.train())
    assert (student(x).argmax(1) == y).float().mean() > 0.85
    assert teacher.training and all(torch.equal(x, before[name]) for name, x in teacher.state_dict().items())


def test_hidden_states_pull_a_transformer_towards_its_teacher():
    teacher, tokens = small_transformer().eval(), torch.randint(1, 100, (64, 6))
    nn.init.zeros_(teacher.head.weight)  # so that the outputs teach nothing
    student = te.ternarize(copy.deepcopy(teacher), "dynamic", skip=["head"])
    student.head.requires_grad_(False)
    for layer in student.encoder.layers:
        nn.init.normal_(layer.norm2.bias)

    def gap():
        return float(
            (student.encoder(student.words(tokens)) - teacher.encoder(teacher.words(tokens))).detach().norm()
        )

    before = gap()
    fit(student, tokens, teacher=teacher)
    assert gap() < before / 1.5


def test_large_outputs_do_not_drown_the_hidden_states():
    def loss(size):
        torch.manual_seed(0)
        teacher = nn.Sequential(nn.Linear(8, 16), nn.LayerNorm(16), nn.Linear(16, 2, bias=False))
        teacher[2].weight.data *= size
        student = te.ternarize(copy.deepcopy(teacher), skip=["2"])
        return fit(student, task(32)[0], teacher=teacher, epochs=1).loss

    assert loss(100) == pytest.approx(100 * loss(10), rel=1e-3)


def test_batch_norm_statistics_are_estimated_afresh():
    model, (x, y) = te.ternarize(network()), task(640)
    fit(model, (x, y), epochs=1)
    torch.testing.assert_close(model[1].running_mean, model[0](x).mean(0), atol=0.005, rtol=0)
    assert model[1].momentum == 0.1


class Interrupt:
    def __init__(self, step):
        self.left = step

    def __call__(self, *_):
        self.left -= 1
        if not self.left:
            raise KeyboardInterrupt


@pytest.mark.parametrize("loader", [False, True])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(loader, tmp_path):
    data = DataLoader(TensorDataset(*task(161)), 32, shuffle=True) if loader else task(161)
    unbroken, broken, resumed = (te.ternarize(network(), "ternary") for _ in range(3))
    fit(unbroken, data, epochs=4)
    broken.register_forward_hook(Interrupt(14))
    with pytest.raises(KeyboardInterrupt):
        fit(broken, data, epochs=4, checkpoint=tmp_path / "run")
    assert fit(resumed, data, epochs=4, checkpoint=tmp_path / "run").resumed_after == 2
    assert all(torch.equal(x, unbroken.state_dict()[name]) for name, x in resumed.state_dict().items())


def test_a_checkpoint_of_another_run_is_refused_and_kept(tmp_path):
    file = tmp_path / "run"
    fit(te.ternarize(network()), task(64), epochs=1, checkpoint=file)
    content = file.read_bytes()
    for model, data, epochs, message in [
        (network(), task(64), 2, "epochs was 1, not 2"),
        (network(), task(63), 1, "whose data was"),
        (network(norm=False), task(64), 1, "another model"),
    ]:
        with pytest.raises(te.TernedgeError, match=message):
            fit(te.ternarize(model), data, epochs=epochs, checkpoint=file)
    assert file.read_bytes() == content
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(te.TernedgeError, match="damaged"):
        fit(te.ternarize(network()), task(64), epochs=1, checkpoint=file)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: (x[:0], y[:0]), "training data is empty"),
        (lambda x, y: (x, y[1:]), "same number of rows"),
        (
            lambda x, y: (x.index_fill(0, torch.tensor([5]), torch.nan), y),
            "inputs hold NaN or infinity in row 5",
        ),
        (lambda x, y: DataLoader(TensorDataset(x / 0 * 0, y), 8), "loss became NaN at step 1 of epoch 1"),
        (lambda x, y: (x, y + 1), "run from 1 to 2, and the model has 2 outputs"),
        (lambda x, y: (x, y.float()), "For classes, pass integer targets"),
        (lambda x, y: (x[:, :5], y), r"cannot train 0 \(TernaryLinear\)"),
        (lambda x, y: x, "no targets"),
    ],
)
def test_bad_data_names_its_cause(change, message):
    with pytest.raises(te.TernedgeError, match=message):
        fit(te.ternarize(network()), change(*task(64)))


def test_an_all_zero_layer_stops_the_run():
    model = te.ternarize(network())
    model[0].weight.requires_grad_(False).zero_()
    with pytest.raises(te.TernedgeError, match="every weight of layer 0 is zero after epoch 1"):
        fit(model, task(64))


def distributed_runs():
    """Without BatchNorm or observed ranges, splitting a batch changes nothing but the order of a sum."""
    plain, usual = te.ternarize(network(False, 0.0), "dynamic"), te.ternarize(network(), "ternary")
    fit(plain, task(99), epochs=1, device="cpu")
    return plain.state_dict(), usual.state_dict(), fit(usual, task(), validation=task(), device="cpu").score


def test_two_processes_train_as_one_does(tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "tests.training.test_loop"]
    subprocess.run([*launch, tmp_path], check=True, timeout=300, capture_output=True)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    plain, _, score = distributed_runs()
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first[0], plain, rtol=0, atol=1e-4)
    assert first[2] > score - 0.05


if __name__ == "__main__":
    torch.save(distributed_runs(), f"{sys.argv[1]}/{torch.distributed.get_rank()}.pt")
