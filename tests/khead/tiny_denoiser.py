"""A masked language model with random weights and a few words, and text in those words."""

import numpy as np
import pytest
import torch

WORDS = ["red", "green", "blue", "cat", "dog", "=", "-"]


def write_denoiser(folder):
    transformers = pytest.importorskip("transformers")
    vocabulary = {
        word: index for index, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])
    }
    sizes = {"dim": 16, "hidden_dim": 16, "n_layers": 1, "n_heads": 2, "max_position_embeddings": 64}
    config = transformers.DistilBertConfig(vocab_size=len(vocabulary), initializer_range=0.5, **sizes)
    torch.manual_seed(0)
    transformers.DistilBertForMaskedLM(config).save_pretrained(folder)
    transformers.DistilBertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder


def write_text(path, articles=10, words=110):
    bodies = np.random.default_rng(0).choice(WORDS[:5], (articles, words))
    path.write_text("".join(f" = cat = \n = = dog = = \n{' '.join(body)}\n" for body in bodies))
    return path
