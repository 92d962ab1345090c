"""Convert the pretrained ResNet-50, take a training step against the float model, export it and compare bits.

python -m tools.resnet50_recipe --out resnet50.onnx
"""

import argparse
import copy
from pathlib import Path

import torch

import ternedge as te
from tools.architectures import resnet50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--activations", default="int8", choices=["int8", "ternary"])
    options = parser.parse_args()
    torch.manual_seed(0)
    teacher, images = resnet50(pretrained=True), torch.randn(6, 3, 224, 224)
    model = te.ternarize(copy.deepcopy(teacher), options.activations)
    te.fit(model, images[:4], teacher=teacher, epochs=1)
    frozen = te.finalize(model, images[:2])
    summary = te.export(frozen, images[:2], options.out)
    with torch.no_grad():
        trained, nudged = model(images[:4]), model(images[:4] + 1e-4 * torch.randn(4, 3, 224, 224))
    print(summary)
    print(f"{8 * summary.file_bytes / summary.ternary_weights:.3f} bits of file a ternary weight")
    for cause, logits in (("finalizing", frozen(images[:4])), ("noise of 1e-4 on the input", nudged)):
        print(f"{cause} moved the logits by {(logits - trained).norm() / trained.norm():.1%}")
    print(te.verify(options.out, frozen, images[4:]))


if __name__ == "__main__":
    main()
