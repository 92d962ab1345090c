"""`ternarize`: turn a model's layers ternary in place."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, TypeVar

from torch import nn

from ternedge.errors import TernedgeError
from ternedge.format import limits
from ternedge.nn.attention import TernaryMultiheadAttention, disable_fused_path
from ternedge.nn.layers import Ternary, TernaryConv1d, TernaryConv2d, TernaryEmbedding, TernaryLinear

ACTIVATIONS = ("int8", "ternary", "dynamic")
FLOAT_REASON = "ternedge_float_reason"  # set on each convertible layer that stays float

Model = TypeVar("Model", bound=nn.Module)
_TERNARY_FORMS: dict[type, type[Ternary]] = {
    nn.Linear: TernaryLinear,
    nn.Conv1d: TernaryConv1d,
    nn.Conv2d: TernaryConv2d,
    nn.Embedding: TernaryEmbedding,
    nn.MultiheadAttention: TernaryMultiheadAttention,
}


def ternarize(
    model: Model, activations: str = "int8", skip: Sequence[str] = (), eight_bit: Sequence[str] = ()
) -> Model:
    """Make every Linear, Conv1d, Conv2d, Embedding and MultiheadAttention ternary, and return the model.

    Modules and Parameters stay the same objects, so optimisers, hooks and tied weights survive.
    `skip` leaves layers in float, and `eight_bit` gives them 8-bit weights and activations. Both hold module
    names or shell patterns, and a container's name covers all that is in it.
    """
    if not isinstance(model, nn.Module):
        raise TernedgeError(f"ternarize takes a torch module, not a {type(model).__name__}")
    if activations not in ACTIVATIONS:
        raise TernedgeError(f"activations must be one of {', '.join(ACTIVATIONS)}, not {activations!r}")
    if any(isinstance(module, Ternary) for module in model.modules()):
        raise TernedgeError("the model is ternary already")
    named = model.named_modules(remove_duplicate=False)
    layers: dict[str, Any] = {
        name: module for name, module in named if isinstance(module, tuple(_TERNARY_FORMS))
    }
    for name, layer in layers.items():
        if any(nn.parameter.is_lazy(parameter) for parameter in layer.parameters()):
            raise TernedgeError(
                f"{name or 'the model'} is a lazy module: run the model once before ternarize"
            )

    wide = _matches("eight_bit", eight_bit, layers)
    reasons = {layer: _obstacle(layer, layer not in wide) for layer in layers.values()}
    reasons |= {
        layer: f"matches skip pattern {rule!r}" for layer, rule in _matches("skip", skip, layers).items()
    }
    for layer, reason in list(reasons.items()):
        if reason and isinstance(layer, nn.MultiheadAttention):
            reasons[layer.out_proj] = reason
    if all(reasons.values()):
        why = next(
            iter(reasons.values()), "it has no Linear, Conv1d, Conv2d, Embedding or MultiheadAttention"
        )
        raise TernedgeError(f"no layer of the model would become ternary: {why}")

    for layer, reason in reasons.items():
        if reason:
            setattr(layer, FLOAT_REASON, reason)
        else:
            layer.__class__ = _ternary_class(type(layer))  # type: ignore[arg-type]
            assert isinstance(layer, Ternary)
            packed = layer not in wide
            layer.add_sites(activations if packed or activations == "dynamic" else "int8", packed)
    model.apply(disable_fused_path)
    return model


def _matches(option: str, patterns: Sequence[str], layers: dict[str, nn.Module]) -> dict[nn.Module, str]:
    matched: dict[nn.Module, str] = {}
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        names = [name for name in layers if fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")]
        if not names:
            known = ", ".join(list(layers)[:8]) + ", ..." * (len(layers) > 8)
            raise TernedgeError(f"{option} pattern {pattern!r} matches no layer; the layers are {known}")
        matched |= {layers[name]: pattern for name in names}
    return matched


def _obstacle(layer: nn.Module, packed: bool) -> str:
    """Why the layer cannot be converted, or nothing."""
    if isinstance(layer, nn.MultiheadAttention):
        unusual = layer.bias_k is not None or layer.add_zero_attn
        return "add_bias_kv and add_zero_attn have no ternary form" if unusual else ""
    if getattr(layer, "max_norm", None) is not None:
        return "max_norm rewrites the weights as it runs"
    weight: Any = layer.weight
    most = limits.MAX_FAN_IN if packed and weight.ndim == 2 else limits.MAX_NARROW_FAN_IN
    if not weight.numel():
        return "it has no weights"
    return f"more than {most:,} weights per output" if weight[0].numel() > most else ""


@cache
def _ternary_class(cls: type) -> type:
    base = next(base for base in _TERNARY_FORMS if issubclass(cls, base))
    if cls in (base, nn.modules.linear.NonDynamicallyQuantizableLinear):
        return _TERNARY_FORMS[base]
    # A user's subclass keeps its own methods, and its calls to super() now reach the ternary ones.
    return type(f"Ternary{cls.__name__}", (cls, _TERNARY_FORMS[base]), {})
