"""The outermost level of a file: its version, manifest and digest.

A ModelProto is a flat list of protobuf fields. Walking that list here, without the onnx package, lets
`load` vouch for a file in about the time that reading it takes.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ternedge.errors import TernedgeError
from ternedge.files import PathLike
from ternedge.format.limits import MAX_FILE_BYTES
from ternedge.format.manifest import FORMAT_VERSION, Manifest

VERSION_KEY, MANIFEST_KEY, DIGEST_KEY = "ternedge.format", "ternedge.manifest", "ternedge.digest"

_GRAPH_FIELD, _METADATA_FIELD = 7, 14
_DIGESTED_FIELDS = (_GRAPH_FIELD, 8, 25)  # with opset_import and functions
_SPARSE_INITIALIZER_FIELD = 15  # of a graph
_VARINT, _DELIMITED = 0, 2


@dataclass(frozen=True)
class Envelope:
    """`intact` says whether the content still has the `digest` that export stored."""

    content: bytes
    manifest: Manifest
    digest: str
    intact: bool


def read_envelope(path: PathLike) -> Envelope:
    content = _read(Path(path))
    try:
        metadata = _metadata(content)
    except ValueError as error:
        raise TernedgeError(f"{path} is truncated or is not an ONNX file") from error
    version = metadata.get(VERSION_KEY)
    if version is None:
        raise TernedgeError(f"{path} is not a ternedge model: it has no ternedge metadata")
    if version != str(FORMAT_VERSION):
        raise TernedgeError(
            f"{path} has format version {version[:20]!r}, and this ternedge reads version {FORMAT_VERSION}: "
            "upgrade ternedge"
        )
    try:
        manifest = msgspec.json.decode(metadata.get(MANIFEST_KEY, ""), type=Manifest)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise TernedgeError(f"{path} has damaged metadata: {error}") from error
    if _has_sparse_initializer(content):
        raise TernedgeError(f"{path} is not a valid ternedge model: it declares a sparse tensor")
    digest = metadata.get(DIGEST_KEY, "")
    return Envelope(content, manifest, digest, digest == content_digest(content))


def require_intact(envelope: Envelope, path: PathLike) -> None:
    if not envelope.intact:
        raise TernedgeError(f"{path} was changed or damaged after export: it does not match its digest")


def content_digest(content: bytes) -> str:
    """SHA-256 of the graph, opset imports and functions in file order, then of the manifest."""
    digest = hashlib.sha256()
    for number, payload in _fields(memoryview(content)):
        if number in _DIGESTED_FIELDS:
            digest.update(payload)
    digest.update(_metadata(content).get(MANIFEST_KEY, "").encode())
    return digest.hexdigest()


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TernedgeError(f"{path} is larger than 2 GB, the limit for a model")
        if not path.is_file():
            raise TernedgeError(f"{path} is not a file")
        return path.read_bytes()
    except OSError as error:
        raise TernedgeError(f"cannot read {path}: {error.strerror}") from error


def _metadata(content: bytes) -> dict[str, str]:
    entries = (
        dict(_fields(entry)) for number, entry in _fields(memoryview(content)) if number == _METADATA_FIELD
    )
    return {str(entry.get(1, b""), "utf-8"): str(entry.get(2, b""), "utf-8") for entry in entries}


def _has_sparse_initializer(content: bytes) -> bool:
    """Export writes none, and onnxruntime would expand one to whatever size it declares."""
    graphs = (payload for number, payload in _fields(memoryview(content)) if number == _GRAPH_FIELD)
    with suppress(ValueError):  # the digest, or else the parser, speaks for a malformed graph
        return any(number == _SPARSE_INITIALIZER_FIELD for graph in graphs for number, _ in _fields(graph))
    return False


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and payload of each length-delimited field."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        value, at = _varint(message, at)
        number, wire_type = tag >> 3, tag & 7
        if number and wire_type == _DELIMITED and at + value <= len(message):
            yield number, message[at : at + value]
            at += value
        elif not number or wire_type != _VARINT:
            raise ValueError("not a whole protobuf field")


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise ValueError("not a whole protobuf integer")
