"""Distil DistilBERT for SST-2 into a ternary file, and score the file against the float model.

python -m tools.sst2_recipe train.tsv dev.tsv --out distilbert.onnx --checkpoint distilbert.ckpt
"""

import copy
import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import torch
from torch.utils.data import DataLoader, Sampler
from transformers import AutoTokenizer

import ternedge as te
from tools.architectures import DISTILBERT, distilbert

BATCH_SIZE = 32
HELD_OUT = 256  # training sentences that show progress; the dev set is read once, at the end
SPLICED, REPLACED = 0.5, 0.1  # shares of the sentences, and of the words
START_ROWS, START_LENGTH = 512, 24


class SimilarLengths(Sampler):
    """Shuffled batches of sentences of about one length, so that little is spent on padding."""

    def __init__(self, lengths: list[int]) -> None:
        self.lengths = torch.tensor(lengths)

    def __len__(self) -> int:
        return -(-len(self.lengths) // BATCH_SIZE)

    def __iter__(self) -> Iterator[list[int]]:
        groups = (self.lengths + 2 * torch.rand(len(self.lengths))).argsort().tensor_split(len(self))
        return (groups[index].tolist() for index in torch.randperm(len(groups)))


def read_sentences(path: Path) -> tuple[list[str], np.ndarray]:
    rows = [line.rsplit("\t", 1) for line in path.read_text(encoding="utf-8").splitlines()]
    return [text for text, _ in rows], np.array([int(label) for _, label in rows])


def loader(tokenizer, sentences: list[str], varied: bool) -> DataLoader:
    """Unlabelled batches. Other endings and random words let the teacher show more than the sentences alone do."""
    encoded = tokenizer(sentences)["input_ids"]
    special = torch.tensor(tokenizer.all_special_ids)
    used = torch.tensor([token for row in encoded for token in row[1:-1]])
    pool = torch.cat([used, torch.arange(1000, len(tokenizer)).repeat(2)])  # the first thousand are reserved

    def collate(rows: list[list[int]]) -> dict[str, torch.Tensor]:
        ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        if varied:
            cut = torch.randint(1, min(map(len, rows)), (len(ids), 1))
            splice = (torch.rand(len(ids), 1) < SPLICED) & (torch.arange(ids.shape[1]) >= cut)
            ids = torch.where(splice, ids.roll(1, 0), ids)
            swap = torch.rand(ids.shape) < 2 * REPLACED * torch.rand(len(ids), 1)
            words = pool[torch.randint(len(pool), ids.shape)]
            ids = torch.where(swap & ~torch.isin(ids, special), words, ids)
        return {"input_ids": ids, "attention_mask": (ids != tokenizer.pad_token_id).long()}

    return DataLoader(
        encoded, batch_sampler=SimilarLengths([len(row) for row in encoded]), collate_fn=collate
    )


@torch.no_grad()
def centre(embeddings: torch.nn.Module, tokens: torch.Tensor) -> None:
    """Trits have no offset, and BERT's word vectors have two large ones. Neither step changes the model's answers.

    The LayerNorm that follows ignores each vector's own mean, and the positions can carry the mean vector.
    """
    words, positions = embeddings.word_embeddings.weight, embeddings.position_embeddings.weight
    words -= words.mean(1, keepdim=True)
    shared = words[tokens].mean((0, 1))
    words -= shared
    positions += shared


def make_student(teacher: torch.nn.Module, tokenizer, sentences: list[str]) -> torch.nn.Module:
    rows = tokenizer(sentences, truncation=True, max_length=START_LENGTH)["input_ids"]
    tokens = torch.tensor([row for row in rows if len(row) == START_LENGTH][:START_ROWS])  # so, no padding
    student = copy.deepcopy(teacher)
    centre(student.model.distilbert.embeddings, tokens)
    for module in student.modules():  # the teacher's answers are free of noise, and the student's should be
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    eight_bit = ["model.pre_classifier", "*.position_embeddings"]
    te.ternarize(student, "dynamic", skip=["model.classifier"], eight_bit=eight_bit)
    return te.warm_start(student, (tokens, torch.ones_like(tokens)))


@click.command(help=__doc__)
@click.argument("train", type=Path)
@click.argument("dev", type=Path)
@click.option("--out", type=Path, required=True)
@click.option("--checkpoint", type=Path)
@click.option("--epochs", default=10)
@click.option("--bfloat16", is_flag=True, help="Faster on CPUs that have it, and far slower on others.")
def main(train: Path, dev: Path, out: Path, checkpoint: Path | None, epochs: int, bfloat16: bool) -> None:
    tokenizer, teacher = AutoTokenizer.from_pretrained(DISTILBERT), distilbert(pretrained=True).eval()
    sentences, _ = read_sentences(train)
    start = time.process_time()
    student = make_student(teacher, tokenizer, sentences[HELD_OUT:])
    te.fit(
        student,
        loader(tokenizer, sentences[HELD_OUT:], varied=True),
        validation=loader(tokenizer, sentences[:HELD_OUT], varied=False),
        teacher=teacher.bfloat16() if bfloat16 else teacher,
        epochs=epochs,
        learning_rate=3e-4,
        weight_decay=0.0,
        bfloat16=bfloat16,
        checkpoint=checkpoint,
    )
    print(f"trained in {(time.process_time() - start) / 60:.1f} core-minutes")

    def encode(texts: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        return batch["input_ids"], batch["attention_mask"]

    frozen = te.finalize(student, encode(sentences[:4]))
    size = te.export(frozen, encode(sentences[:4]), out).file_bytes
    session, reference = te.load(out), distilbert(pretrained=True).eval()
    runners = {
        "float": reference,
        "trained": student,
        "finalized": frozen,
        "file": lambda *inputs: session.run(*(x.numpy() for x in inputs)),
    }
    texts, labels = read_sentences(dev)
    order = np.argsort([len(text) for text in texts])
    batches = [encode([texts[index] for index in part]) for part in np.array_split(order, len(order) // 32)]
    with torch.no_grad():
        logits = {name: np.concatenate([run(*batch) for batch in batches]) for name, run in runners.items()}
    for name, scores in logits.items():
        print(f"{name}: {np.mean(scores.argmax(1) == labels[order]):.2%}")
    same = np.mean(logits["file"].argmax(1) == logits["finalized"].argmax(1))
    gap = np.abs(logits["file"] - logits["finalized"]).max() / np.abs(logits["finalized"]).max()
    print(
        f"{size:,} bytes; the file agrees with torch on {same:.2%} of decisions, within {gap:.2%} of the largest logit"
    )
    print(te.verify(out, frozen, batches[len(batches) // 2]))


if __name__ == "__main__":
    main()
