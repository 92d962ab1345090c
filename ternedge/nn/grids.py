"""The evenly spaced values that activation codes stand for."""

import math
from dataclasses import dataclass

import numpy as np

Interval = tuple[float, float]


@dataclass(frozen=True)
class Grid:
    """Code `c`, from 0 to `top`, stands for `(c - zero) * scale`. The scale is a float32."""

    scale: float
    zero: int
    top: int = 255

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", float(np.float32(max(self.scale, 1e-30))))

    @classmethod
    def spanning(cls, low: float, high: float) -> "Grid":
        """The finest 8-bit grid that holds the interval and 0.

        Its zero is even, so that a runtime may add it before rounding or after.
        """
        low, high = min(low, 0.0), max(high, 0.0)
        if low == high:
            return cls(1 / 127, 128)
        zero = min(2 * math.ceil(-low / (high - low) * 127), 254)
        return cls(max(high / (255 - zero), -low / zero if zero else 0.0), zero)

    @property
    def port(self) -> str:
        return "t3" if self.top == 2 else "u8"

    def holds(self, low: float, high: float) -> bool:
        """Whether the interval fits, give or take the noise of an observed range."""
        slack = 0.05 * (high - low)
        return -self.zero * self.scale <= low + slack and high - slack <= (self.top - self.zero) * self.scale

    def values(self) -> np.ndarray:
        """What each of the 256 bytes stands for."""
        return (np.arange(256, dtype=np.float32) - self.zero) * np.float32(self.scale)

    def encode(self, values: np.ndarray) -> np.ndarray:
        codes = np.rint(np.asarray(values, np.float64) / self.scale) + self.zero
        return np.clip(codes, 0, self.top).astype(np.uint8)
