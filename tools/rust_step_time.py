"""Time one `SteTrainer.train_step` at 784-256-10, with latents inside and partly outside the clip window.

python tools/rust_step_time.py
"""

import statistics
import time

import numpy as np

from ternedge import QatConfig, SteTrainer

SIZES = (784, 256, 10)
STEPS = 500


def median_step_ms(spread: float) -> float:
    inputs, hidden, outputs = SIZES
    random = np.random.default_rng(0)
    w1, w2 = (random.uniform(-spread, spread, shape) for shape in ((inputs, hidden), (hidden, outputs)))
    trainer = SteTrainer(w1, w2, QatConfig(lr=1e-4))
    times = []
    for _ in range(STEPS):
        x, target = random.normal(size=inputs), random.choice([-1.0, 1.0], outputs)
        start = time.perf_counter()
        trainer.train_step(x, target)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


if __name__ == "__main__":
    print(f"every latent active:   {median_step_ms(0.5):.3f} ms a step")
    print(f"half of them clipped:  {median_step_ms(2.0):.3f} ms a step")
