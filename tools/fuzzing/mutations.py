"""Seeded damage that suits any file: to its bytes, and to the JSON inside it."""

from random import Random
from typing import Any

EDGE_INTEGERS = (
    0,
    1,
    -1,
    2,
    3,
    5,
    64,
    127,
    128,
    255,
    256,
    2**15,
    2**16 + 1,
    2**24,
    2**31 - 1,
    2**31,
    2**32 + 1,
    2**62,
    -(2**63),
)
EDGE_FLOATS = (0.0, -0.0, -1.0, 1e-45, 3e38, float("inf"), float("nan"))
_EDGE_VALUES = (
    *EDGE_INTEGERS,
    10**40,
    0.5,
    -1e300,
    None,
    True,
    "",
    "batch",
    "float64",
    "\0\N{SNOWMAN}",
    [],
    {},
    [[]],
)


def damage_bytes(content: bytes, random: Random) -> bytes:
    at, length = random.randrange(len(content) + 1), random.choice((1, 1, 2, 8, 300))
    head, span, tail = content[:at], content[at : at + length], content[at + length :]
    flipped = bytes(byte ^ 1 << random.randrange(8) for byte in span[:1]) + span[1:]
    if random.random() < 0.1:
        return head
    return (
        head
        + random.choice((flipped, flipped, random.randbytes(len(span)), b"\xff" * len(span), b"", 2 * span))
        + tail
    )


def damage_integer(value: int, random: Random) -> int:
    changed = random.choice(
        (value + 1, value - 1, 2 * value, value // 2, -value, *random.sample(EDGE_INTEGERS, 5))
    )
    return min(max(changed, -(2**63)), 2**63 - 1)


def damage_json(value: Any, random: Random) -> Any:
    """The value with one part changed, dropped or repeated."""
    if isinstance(value, list | dict) and value and random.random() < 0.93:
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        chance = random.random()
        if chance < 0.07:
            del value[key]
        elif chance < 0.14 and isinstance(value, list):
            value.append(value[key])
        else:
            value[key] = damage_json(value[key], random)
        return value
    if type(value) is int and random.random() < 0.7:
        return damage_integer(value, random)
    return random.choice(_EDGE_VALUES)
