"""A masked language model as a block denoiser, and the likelihood of a text under its K-step sampler.

A block starts fully masked. Each of K passes fixes its share of the positions, those where the model's top
probability is highest, and draws their tokens independently. Which positions come next depends only on the
tokens fixed so far, so the sampler's probability of a given block is one product,

    nll(K) = -mean over positions i of log p(token_i | context, the tokens fixed in earlier passes),

which `score` computes exactly by fixing the true tokens. It is a proper score: unlike the likelihood of
generated text, it cannot be improved by repeating a common word.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ternedge.errors import TernedgeError, first_line

DEFAULT_MODEL = "distilbert/distilbert-base-uncased"
BLOCK = 16
# Masks that stand for the text after the block. Without them the model ends every block with a full stop.
LOOKAHEAD = 2


@dataclass(frozen=True)
class Scores:
    """`hidden` [blocks, d] and `confidence` [blocks] come from the first pass; `nll` is [blocks, choices]."""

    hidden: Tensor
    confidence: Tensor
    nll: Tensor


class Denoiser:
    """`model` is a name on huggingface.co or a folder. It runs in `dtype` on `device`."""

    def __init__(
        self, model: str = DEFAULT_MODEL, dtype: torch.dtype = torch.float32, device: str = "cpu"
    ) -> None:
        from transformers import AutoModelForMaskedLM, AutoTokenizer

        try:
            self.tokenizer = AutoTokenizer.from_pretrained(model)
            self.model = AutoModelForMaskedLM.from_pretrained(model, dtype=dtype, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise TernedgeError(
                f"cannot load {model} as a masked language model: {first_line(error)}"
            ) from error
        self.model.to(device).eval()
        if None in (self.tokenizer.mask_token_id, self.tokenizer.cls_token_id, self.tokenizer.sep_token_id):
            raise TernedgeError(f"the tokenizer of {model} lacks a mask, start or separator token")
        self.name = model
        positions = min(self.tokenizer.model_max_length, self.model.config.max_position_embeddings)
        self.max_context = positions - BLOCK - LOOKAHEAD - 2

    def encode(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]

    @torch.inference_mode()
    def score(self, contexts: Tensor, blocks: Tensor, k_choices: Sequence[int]) -> Scores:
        """Score the true `blocks` [n, BLOCK] after `contexts` [n, length] at each K."""
        count, choices = len(blocks), len(k_choices)
        contexts, blocks = contexts.to(self.model.device), blocks.to(self.model.device)
        # All the K advance together, by the number of tokens fixed, so that equal states share one pass.
        masked = blocks.new_ones((choices, count, BLOCK), dtype=torch.bool)
        nll = blocks.new_zeros((choices, count), dtype=torch.float32)
        rows = torch.arange(count, device=blocks.device)[:, None]
        shares = [_shares(k) for k in k_choices]
        for fixed in sorted(set().union(*shares)):
            due = [choice for choice in range(choices) if fixed in shares[choice]]
            keys = torch.cat([torch.cat([rows, masked[choice]], dim=1) for choice in due])
            states, inverse = keys.unique(dim=0, return_inverse=True)
            row, hiding = states[:, 0], states[:, 1:].bool()
            hidden, log_p = self._predict(contexts[row], blocks[row], hiding)
            top = log_p.amax(-1)
            loss = -log_p.gather(-1, blocks[row][hiding].view(len(row), -1, 1)).squeeze(-1)
            if fixed == 0:
                first = hidden.mean(1), top.exp().mean(1)
            for choice, state in zip(due, inverse.view(len(due), count), strict=True):
                surest = top[state].topk(shares[choice][fixed]).indices
                nll[choice] += loss[state].gather(1, surest).sum(1)
                masked[choice].scatter_(1, _positions(masked[choice]).gather(1, surest), False)
        return Scores(first[0].cpu(), first[1].cpu(), (nll.T / BLOCK).cpu())

    @torch.inference_mode()
    def fill(
        self,
        context: Sequence[int],
        choose_k: Callable[[np.ndarray], int],
        generator: torch.Generator | None = None,
    ) -> tuple[list[int], int]:
        """Sample a block after `context`. `choose_k` picks K from the first pass's state [1, d]."""
        contexts = torch.tensor([context], dtype=torch.long, device=self.model.device)
        block = contexts.new_zeros((1, BLOCK))
        masked = torch.ones_like(block, dtype=torch.bool)
        hidden, log_p = self._predict(contexts, block, masked)
        k = int(choose_k(hidden.mean(1).cpu().numpy()))
        for fixed, share in _shares(k).items():
            if fixed:
                _, log_p = self._predict(contexts, block, masked)
            surest = log_p[0].amax(-1).topk(share).indices
            drawn = torch.multinomial(log_p[0, surest].exp().cpu(), 1, generator=generator)
            positions = _positions(masked)[0, surest]
            block[0, positions], masked[0, positions] = drawn.squeeze(1).to(block), False
        return block[0].tolist(), k

    def _predict(self, contexts: Tensor, blocks: Tensor, masked: Tensor) -> tuple[Tensor, Tensor]:
        """One pass: hidden states [n, m, d] and log-probabilities [n, m, vocabulary] at the m masks."""
        tokenizer, count = self.tokenizer, len(blocks)
        if contexts.shape[1] > self.max_context:
            raise TernedgeError(f"{self.name} takes a context of at most {self.max_context} tokens")
        start = blocks.new_full((count, 1), tokenizer.cls_token_id)
        end = blocks.new_tensor([tokenizer.mask_token_id] * LOOKAHEAD + [tokenizer.sep_token_id])
        block = blocks.masked_fill(masked, tokenizer.mask_token_id)
        ids = torch.cat([start, contexts, block, end.expand(count, -1)], dim=1)
        kept = []

        # The vocabulary projection is a third of the model, so it sees only the positions that need it.
        def keep_masks(module: torch.nn.Module, inputs: tuple, output: Any) -> None:
            states = output.last_hidden_state[:, 1 + contexts.shape[1] :][:, :BLOCK]
            output.last_hidden_state = states[masked].view(count, -1, states.shape[-1])
            kept.append(output.last_hidden_state)

        with self.model.base_model.register_forward_hook(keep_masks):
            logits = self.model(input_ids=ids).logits
        return kept[0].float(), logits.log_softmax(-1, dtype=torch.float32)


def _shares(k: int) -> dict[int, int]:
    """For each of `k` passes, the tokens fixed before it and the number that it fixes."""
    if not 1 <= k <= BLOCK:
        raise TernedgeError(f"a block of {BLOCK} tokens takes 1 to {BLOCK} passes, not K={k}")
    edges = [BLOCK * step // k for step in range(k + 1)]
    return {before: after - before for before, after in pairwise(edges)}


def _positions(masked: Tensor) -> Tensor:
    return masked.nonzero()[:, 1].view(len(masked), -1)
