"""Export a model and hold the file to torch, for tests."""

import numpy as np
import torch

import ternedge as te


def warmed(model, *inputs, activations="int8", **options):
    """Ternarized, with ranges and BatchNorm statistics that fit the inputs."""
    te.ternarize(model, activations, **options)
    for module in model.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.momentum = 1.0
    model.train()(*inputs)
    return model.eval()


def leaves(result):
    return [x.detach().numpy() if torch.is_tensor(x) else x for x in torch.utils._pytree.tree_leaves(result)]


def exported(model, inputs, path, error=0.08):
    """Checks that finalizing stays near the trained model, and that every engine answers as torch does."""
    inputs = inputs if isinstance(inputs, tuple) else (inputs,)
    frozen = te.finalize(model, inputs)
    for trained, final in zip(leaves(model(*inputs)), leaves(frozen(*inputs)), strict=True):
        assert trained.shape == final.shape
        assert np.linalg.norm(trained - final) <= error * np.linalg.norm(trained)
    summary = te.export(frozen, inputs, path)
    found = leaves(te.load(path).run(*(x.numpy() for x in inputs)))
    for spec, ours, theirs in zip(summary.outputs, found, leaves(frozen(*inputs)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=spec.tolerance * np.abs(theirs).max())
    return frozen, summary


def kinds(frozen):
    return [layer.operator.name for layer in frozen.integer_layers()]
