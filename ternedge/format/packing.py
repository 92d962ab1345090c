"""Five trits a byte: `byte = t0 + 3*t1 + 9*t2 + 27*t3 + 81*t4`, each row padded with zeros."""

import numpy as np

TRITS_PER_BYTE = 5
LARGEST_BYTE = 121

# Row `byte % 243` holds that byte's trits, so a negative byte indexes it as it stands, in numpy and in ONNX.
TRIT_TABLE = ((np.arange(243)[:, None] + LARGEST_BYTE) // 3 ** np.arange(TRITS_PER_BYTE) % 3 - 1).astype(
    np.int8
)


def packed_width(width: int) -> int:
    return -(-width // TRITS_PER_BYTE)


def pack(trits: np.ndarray) -> np.ndarray:
    """Trits `[rows, width]` to int8 `[rows, ceil(width / 5)]`."""
    rows, width = trits.shape
    packed = np.zeros((rows, packed_width(width)), np.int8)
    for place in range(TRITS_PER_BYTE):
        digits = trits[:, place::TRITS_PER_BYTE].astype(np.int8)
        packed[:, : digits.shape[1]] += digits * np.int8(3**place)
    return packed


def unpack(packed: np.ndarray, width: int) -> np.ndarray:
    """int8 `[..., ceil(width / 5)]` to int8 trits `[..., width]`."""
    trits = TRIT_TABLE.take(packed, axis=0)
    return trits.reshape(*packed.shape[:-1], packed.shape[-1] * TRITS_PER_BYTE)[..., :width]
