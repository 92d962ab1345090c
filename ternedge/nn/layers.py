"""Ternary Linear, Conv and Embedding: torch's own layers, with their product taken through a Site."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from ternedge.nn.sites import Site


class Ternary(nn.Module):
    """`weight` stays float: it is the latent that trains, and its trits are taken afresh at each call."""

    weight: Tensor

    def latents(self) -> dict[str, Tensor]:
        """The weights behind each of this layer's sites, by the site's attribute name."""
        return {"site": self.weight}

    def add_sites(self, activations: str, packed: bool) -> None:
        for name, weight in self.latents().items():
            self.add_module(name, Site(activations, packed, weight).train(self.training))


class TernaryLinear(Ternary, nn.Linear):
    site: Site

    def forward(self, input: Tensor) -> Tensor:
        return self.site(lambda x, weight: functional.linear(x, weight, self.bias), input, self.weight)


class _TernaryConv(Ternary, nn.modules.conv._ConvNd):
    site: Site

    def add_sites(self, activations: str, packed: bool) -> None:
        # Windows overlap, so an image has no rows that could each have a scale.
        super().add_sites("int8" if activations == "dynamic" else activations, packed)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if input.ndim < weight.ndim:
            return self._conv_forward(input.unsqueeze(0), weight, bias).squeeze(0)
        padding: Any = self.padding
        pads = self._reversed_padding_repeated_twice
        if self.padding_mode != "zeros":
            input, padding = functional.pad(input, pads, self.padding_mode), 0
        convolve: Any = functional.conv1d if weight.ndim == 3 else functional.conv2d
        return self.site(
            lambda x, filters: convolve(x, filters, bias, self.stride, padding, self.dilation, self.groups),
            input,
            weight,
        )


class TernaryConv1d(_TernaryConv, nn.Conv1d):
    pass


class TernaryConv2d(_TernaryConv, nn.Conv2d):
    pass


class TernaryEmbedding(Ternary, nn.Embedding):
    site: Site

    def add_sites(self, activations: str, packed: bool) -> None:
        super().add_sites("indices", packed)

    def forward(self, input: Tensor) -> Tensor:
        def look_up(indices: Tensor, table: Tensor) -> Tensor:
            return functional.embedding(
                indices,
                table,
                self.padding_idx,
                scale_grad_by_freq=self.scale_grad_by_freq,
                sparse=self.sparse,
            )

        return self.site(look_up, input, self.weight)


def named_sites(model: nn.Module) -> Iterator[tuple[str, Site, Tensor]]:
    """Each site with its latent weights, under the name that its layer has in reports and in the file."""
    for path, module in model.named_modules():
        if isinstance(module, Ternary):
            for attribute, weight in module.latents().items():
                name = path if attribute == "site" else f"{path}.{attribute}".lstrip(".")
                yield name or "layer", getattr(module, attribute), weight


def embedding_tables(model: nn.Module) -> set[Tensor]:
    """The weights of every Embedding, ternary or not. A Linear may share one."""
    return {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
