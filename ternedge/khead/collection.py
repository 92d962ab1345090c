"""From text files to a table: cut articles into blocks, score each with the denoiser, save as it goes."""

import hashlib
import re
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ternedge.errors import TernedgeError, first_line
from ternedge.files import PathLike
from ternedge.khead.denoiser import BLOCK, Denoiser
from ternedge.khead.head import K_CHOICES, checked_choices
from ternedge.khead.table import MIN_GROUPS, BlockTable

_TITLE = re.compile(r"^(?= ?= [^=].* = ?$|# \S)", re.MULTILINE)  # a top heading of WikiText or Markdown
_WIKITEXT_ESCAPE = re.compile(r" @([-,.])@ ")
_STRETCHES = 20
_BATCH = 24
_SAVE_EVERY_SECONDS = 60


def collect_table(
    texts: Sequence[PathLike],
    path: PathLike,
    denoiser: Denoiser,
    *,
    blocks: int = 3000,
    context: int = 24,
    k_choices: Sequence[int] = K_CHOICES,
    seed: int = 0,
    progress: bool = True,
) -> BlockTable:
    """Score up to `blocks` random blocks of `texts` into the NPZ file `path`, continuing what it holds."""
    k_choices = checked_choices(k_choices)
    if min(blocks, context) < 1:
        raise TernedgeError(f"blocks and context must be 1 or more, not {blocks} and {context}")
    windows, articles = _cut_windows(texts, denoiser, context)
    # In random order, an interrupted table is still a fair sample of the text.
    order = np.random.default_rng(seed).permutation(len(windows))
    windows, articles = windows[order], articles[order]
    source = hashlib.sha256(windows.tobytes() + repr((denoiser.name, k_choices)).encode()).hexdigest()

    parts = [BlockTable.load(path)] if Path(path).exists() else []
    if parts and parts[0].source != source:
        raise TernedgeError(f"{path} holds a table of another text, model or setting; choose another path")
    done, total = sum(map(len, parts)), min(blocks, len(windows))
    saved_at = -np.inf  # the first batch is saved at once, which finds a bad path early
    with tqdm(total=total, initial=done, unit="block", disable=not progress) as bar:
        for start in range(done, total, _BATCH):
            batch = slice(start, min(start + _BATCH, total))
            tokens = torch.from_numpy(windows[batch])
            scores = denoiser.score(tokens[:, :context], tokens[:, context:], k_choices)
            hidden, nll, confidence = scores.hidden.numpy(), scores.nll.numpy(), scores.confidence.numpy()
            parts.append(BlockTable(hidden, nll, k_choices, articles[batch], confidence, source))
            bar.update(len(tokens))
            if batch.stop == total or time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                parts = [BlockTable.join(parts)]
                parts[0].save(path)
                saved_at = time.monotonic()
    return parts[0]


def _cut_windows(
    texts: Sequence[PathLike], denoiser: Denoiser, context: int
) -> tuple[np.ndarray, np.ndarray]:
    """Token windows [n, context + BLOCK] whose blocks do not overlap, and the article [n] of each."""
    unknown = denoiser.tokenizer.unk_token_id
    windows, articles = [], []
    for article, text in enumerate(part for path in texts for part in _TITLE.split(_read_text(path))):
        ids = denoiser.encode(
            _WIKITEXT_ESCAPE.sub(r"\1", text).replace("<unk>", denoiser.tokenizer.unk_token)
        )
        start = context
        while start + BLOCK <= len(ids):
            # The likelihood of a placeholder for an unknown word says nothing about the sampler.
            if unknown in ids[start : start + BLOCK]:
                start += 1
                continue
            windows.append(ids[start - context : start + BLOCK])
            articles.append(article)
            start += BLOCK
    if not windows:
        raise TernedgeError(
            f"the text has no article of {context + BLOCK} known tokens, so it gives no block"
        )
    if len(set(articles)) < MIN_GROUPS:
        # Too few articles to hold some out. Long stretches keep neighbouring blocks together too.
        articles = [index * _STRETCHES // len(windows) for index in range(len(windows))]
    return np.array(windows, np.int64), np.array(articles, np.int64)


def _read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise TernedgeError(f"cannot read {path} as UTF-8 text: {first_line(error)}") from error
