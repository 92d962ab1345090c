import copy

import numpy as np
import pytest
import torch
from torch import nn
from transformers import BertConfig, BertForMaskedLM, DistilBertConfig, DistilBertForSequenceClassification

import ternedge as te
from ternedge.nn.sites import Site
from tests.exports import exported, kinds, warmed
from tools.architectures import small_transformer


@pytest.mark.parametrize("layout", ["batch first", "sequence first", "unbatched"])
@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("kdim", [None, 6])
def test_attention_computes_what_torchs_does(layout, need_weights, kdim, monkeypatch):
    monkeypatch.setattr(Site, "forward", lambda self, product, x, weight: product(x, weight))
    theirs = nn.MultiheadAttention(8, 2, batch_first=layout == "batch first", kdim=kdim, vdim=kdim)
    nn.init.normal_(theirs.in_proj_bias)
    ours = te.ternarize(copy.deepcopy(theirs), "dynamic")
    query, key = torch.randn(3, 4, 8), torch.randn(3, 5, kdim or 8)
    padding, mask = torch.arange(5) >= torch.tensor([[5], [3], [2]]), torch.rand(6, 4, 5) < 0.3
    mask[..., 0] = False
    if layout == "unbatched":
        query, key, padding, mask = query[1], key[1], padding[1], mask[:2]
    elif layout == "sequence first":
        query, key = query.transpose(0, 1), key.transpose(0, 1)
    arguments = (query, key, key, padding, need_weights, mask)
    torch.testing.assert_close(ours(*arguments), theirs(*arguments))


def test_torchs_encoder_does_not_bypass_the_ternary_layers_in_eval_mode():
    model, tokens = te.ternarize(small_transformer(), "dynamic").eval(), torch.randint(1, 100, (3, 7))
    with torch.no_grad():
        fast = model(tokens)
    torch.testing.assert_close(fast, model(tokens), atol=1e-3, rtol=0)


def test_neither_padding_nor_the_batch_reaches_a_row(path):
    tokens = torch.randint(1, 100, (6, 16))
    _, summary = exported(
        warmed(small_transformer(), tokens, activations="dynamic"), tokens, path, error=0.01
    )
    assert summary.inputs[0].shape == ("batch", "sequence")
    session = te.load(path)
    alone = np.concatenate([session.run(row[None]) for row in tokens.numpy()])
    for length in (16, 32, 128):
        padded = session.run(np.pad(tokens.numpy(), [(0, 0), (0, length - 16)]))
        assert np.array_equal(padded.argmax(1), alone.argmax(1))
        np.testing.assert_allclose(padded, alone, atol=0.02)
    assert np.isfinite(session.run(np.zeros((1, 4), int))).all()  # nothing but padding
    with pytest.raises(te.TernedgeError, match=r"holds -1 .* between 0 and 99"):
        session.run(np.array([[5, -1]]))


def test_a_sequence_first_encoder_layer_with_static_activations(path):
    x = torch.randn(9, 4, 16)
    model = warmed(nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0), x)
    frozen, _ = exported(model, x, path)
    assert te.verify(path, frozen, torch.randn(5, 2, 16)).ok


def test_a_hugging_face_classifier_takes_its_tokenizers_dict(path):
    config = DistilBertConfig(
        vocab_size=90, dim=16, n_layers=1, n_heads=2, hidden_dim=32, max_position_embeddings=40
    )
    model = te.ternarize(DistilBertForSequenceClassification(config), "dynamic")
    example = {"input_ids": torch.randint(90, (1, 9)), "attention_mask": torch.ones(1, 9, dtype=torch.int64)}
    assert [spec.name for spec in te.export(model, example, path).outputs] == ["logits"]
    ids, mask = torch.randint(90, (3, 20)), (torch.arange(20) < torch.tensor([[20], [7], [12]])).long()
    expected = model.eval()(ids, mask).logits.detach().numpy()
    found = te.load(path).run(attention_mask=mask.numpy(), input_ids=ids.numpy())
    np.testing.assert_allclose(found, expected, atol=0.05 * np.abs(expected).max())
    with pytest.raises(te.TernedgeError, match="sequence 41"):
        te.load(path).run(np.ones((1, 41), int), np.ones((1, 41), int))


def test_an_embedding_tied_to_the_output_layer_is_stored_once(path):
    sizes = {"hidden_size": 20, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
    model = te.ternarize(BertForMaskedLM(BertConfig(vocab_size=300, **sizes)), "dynamic").eval()
    _, summary = exported(model, torch.randint(300, (2, 6)), path)
    assert [layer.bytes for layer in summary.layers if layer.shape == (300, 20)] == [1200, 0]


def test_every_kind_of_layer_in_one_model_is_converted(path):
    class Mixed(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.conv = nn.Embedding(20, 8), nn.Conv1d(8, 8, 3, padding=1)
            self.attention, self.head = nn.MultiheadAttention(8, 2, batch_first=True), nn.Linear(8, 2)

        def forward(self, tokens):
            x = self.conv(self.words(tokens).transpose(1, 2)).transpose(1, 2)
            return self.head(self.attention(x, x, x)[0])

    tokens = torch.randint(20, (8, 5), dtype=torch.int32)
    frozen, summary = exported(warmed(Mixed(), tokens), tokens, path)
    assert [layer.bits for layer in summary.layers if len(layer.shape) == 2] == [1.6] * 7
    assert {"Embedding_i64_f32", "Conv_u8_u8"} <= set(kinds(frozen))
