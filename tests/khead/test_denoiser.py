import numpy as np
import pytest
import torch

from ternedge import TernedgeError
from ternedge.khead import BlockTable, Denoiser, collect_table
from ternedge.khead.denoiser import BLOCK, LOOKAHEAD
from tests.khead.tiny_denoiser import write_text

START, END, MASK = 2, 3, 4


@torch.no_grad()
def plain_nll(denoiser, context, block, k):
    """One block, one K, and the whole model at every pass."""
    seen, total = [MASK] * BLOCK, 0.0
    for step in range(k):
        ids = torch.tensor([[START, *context, *seen, *[MASK] * LOOKAHEAD, END]])
        log_p = denoiser.model(ids).logits[0, 1 + len(context) :].log_softmax(-1)
        surest = sorted((i for i in range(BLOCK) if seen[i] == MASK), key=lambda i: -log_p[i].max())
        for i in surest[: BLOCK * (step + 1) // k - BLOCK * step // k]:
            seen[i], total = block[i], total - log_p[i, block[i]].item()
    return total / BLOCK


def test_shared_passes_give_the_plain_loop_s_likelihoods(denoiser):
    contexts, blocks, choices = (
        torch.randint(5, 10, (3, 6)),
        torch.randint(5, 10, (3, BLOCK)),
        (1, 2, 3, 8, 16),
    )
    rows = zip(contexts.tolist(), blocks.tolist(), strict=True)
    expected = [[plain_nll(denoiser, *row, k) for k in choices] for row in rows]
    np.testing.assert_allclose(denoiser.score(contexts, blocks, choices).nll, expected, rtol=1e-4)


@pytest.mark.parametrize("k", [1, 3, 16])
def test_filling_takes_k_passes_and_shows_the_logged_state(denoiser, k):
    context, passes, states = [5, 6, 7], [], []
    logged = denoiser.score(torch.tensor([context]), torch.randint(5, 10, (1, BLOCK)), (1, 2)).hidden
    with denoiser.model.register_forward_hook(lambda *_: passes.append(1)):
        tokens, picked = denoiser.fill(context, lambda state: states.append(state) or k)
    assert (len(tokens), picked, len(passes)) == (BLOCK, k, k)
    np.testing.assert_array_equal(states, [logged])


def test_an_interrupted_collection_resumes_to_the_same_table(denoiser, tmp_path, monkeypatch):
    texts, options = [write_text(tmp_path / "text.txt")], {"blocks": 40, "progress": False}
    whole = collect_table(texts, tmp_path / "whole.npz", denoiser, **options)
    score, scored = denoiser.score, []

    def score_and_stop_once(contexts, *rest):
        scored.append(len(contexts))
        if len(scored) == 2:
            raise KeyboardInterrupt
        return score(contexts, *rest)

    monkeypatch.setattr(denoiser, "score", score_and_stop_once)
    with pytest.raises(KeyboardInterrupt):
        collect_table(texts, tmp_path / "resumed.npz", denoiser, **options)
    collect_table(texts, tmp_path / "resumed.npz", denoiser, **options)
    assert scored == [24, 16, 16]
    assert len(set(whole.group)) == 10
    np.testing.assert_equal(vars(BlockTable.load(tmp_path / "resumed.npz")), vars(whole))
    with pytest.raises(TernedgeError, match="another text, model or setting"):
        collect_table(texts, tmp_path / "whole.npz", denoiser, context=8)


def test_a_text_without_headings_is_split_into_stretches(denoiser, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text("red cat blue dog " * 170)
    table = collect_table([text], tmp_path / "table.npz", denoiser, k_choices=(1, 2), progress=False)
    assert len(table) == (680 - 24) // BLOCK
    assert len(set(table.group)) == 20


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"red cat", {}, "gives no block"),
        (b"red <unk> " * 99, {}, "gives no block"),
        (b"r\xe9d " * 99, {}, "as UTF-8 text"),
        (b"red " * 99, {"context": 50}, "at most 44 tokens"),
        (b"red " * 99, {"k_choices": (1, 32)}, "not K=32"),
    ],
)
def test_what_cannot_be_collected_says_why(denoiser, tmp_path, content, options, message):
    (tmp_path / "text.txt").write_bytes(content)
    with pytest.raises(TernedgeError, match=message):
        collect_table([tmp_path / "text.txt"], tmp_path / "table.npz", denoiser, progress=False, **options)
    assert not (tmp_path / "table.npz").exists()


def test_a_folder_without_a_model_is_refused(denoiser, tmp_path):
    with pytest.raises(TernedgeError, match="as a masked language model"):
        Denoiser(str(tmp_path))
