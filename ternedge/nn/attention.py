"""Ternary multi-head attention. Torch's own passes its weights to one function, so no child is ever called."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ternedge.nn.layers import Ternary

_PROJECTIONS = ("q_proj", "k_proj", "v_proj")


class TernaryMultiheadAttention(Ternary, nn.MultiheadAttention):
    """The four projections are ternary. Scores, softmax and mixing stay float."""

    def latents(self) -> dict[str, Tensor]:
        if self.in_proj_weight is None:
            return {name: getattr(self, f"{name}_weight") for name in _PROJECTIONS}
        return dict(zip(_PROJECTIONS, self.in_proj_weight.chunk(3), strict=True))

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        if is_causal and attn_mask is None:
            raise RuntimeError("is_causal is a hint about attn_mask, which must be given too")
        batched = query.ndim == 3
        q, k, v = (self._heads(index, x) for index, x in enumerate((query, key, value)))
        mask = None
        if attn_mask is not None:
            mask = _additive(attn_mask, q)
            mask = mask.unflatten(0, (-1, self.num_heads)) if mask.ndim == 3 else mask
        if key_padding_mask is not None:
            padding = _additive(key_padding_mask, q)[..., None, None, :]
            mask = padding if mask is None else mask + padding

        dropout, weights = self.dropout if self.training else 0.0, None
        if need_weights:
            scores = (q * self.head_dim**-0.5) @ k.transpose(-2, -1)
            weights = functional.dropout((scores if mask is None else scores + mask).softmax(-1), dropout)
            mixed = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights
            weights = weights if batched else weights[0]
        else:
            mixed = functional.scaled_dot_product_attention(q, k, v, mask, dropout)

        output = self.out_proj(mixed.transpose(1, 2).flatten(2))
        if not batched:
            return output[0], weights
        return output if self.batch_first else output.transpose(0, 1), weights

    def _heads(self, index: int, x: Tensor) -> Tensor:
        """One projection, as `[batch, head, position, head_dim]`."""
        name = _PROJECTIONS[index]
        bias = None if self.in_proj_bias is None else self.in_proj_bias.chunk(3)[index]
        y = getattr(self, name)(
            lambda rows, weight: functional.linear(rows, weight, bias), x, self.latents()[name]
        )
        y = y[None] if y.ndim == 2 else y if self.batch_first else y.transpose(0, 1)
        return y.unflatten(-1, (self.num_heads, self.head_dim)).transpose(1, 2)


def _additive(mask: Tensor, like: Tensor) -> Tensor:
    if mask.dtype == torch.bool:
        return torch.zeros_like(mask, dtype=like.dtype).masked_fill(mask, -torch.inf)
    return mask.to(like.dtype)


def disable_fused_path(module: nn.Module) -> None:
    """In eval mode, torch's encoder hands all its float weights to one native call. These flags opt out."""
    if isinstance(module, nn.TransformerEncoderLayer):
        module.activation_relu_or_gelu = 0
    if isinstance(module, nn.TransformerEncoder):
        module.use_nested_tensor = False
