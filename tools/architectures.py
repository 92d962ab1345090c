"""The float models that the recipes, benchmarks and parity matrix share. Each returns logits."""

import logging
import warnings
from pathlib import Path

import torch
from torch import nn

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
RESNET50 = "microsoft/resnet-50"


def export_float(model: nn.Module, example: tuple, path: Path, dynamic_axes: int = 1) -> None:
    """As torch itself exports it, with the first axes of each input dynamic."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        shapes = [dict.fromkeys(range(dynamic_axes), torch.export.Dim.DYNAMIC) for _ in example]
        torch.onnx.export(model, example, dynamic_shapes=shapes, opset_version=20, verbose=False).save(path)


def _dense(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()]


def _conv(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]


def fashion_mlp() -> nn.Module:
    """Takes `[n, 784]`."""
    return nn.Sequential(*_dense(784, 512), *_dense(512, 512), nn.Linear(512, 10))


def fashion_cnn() -> nn.Module:
    """Takes `[n, 1, 28, 28]`."""
    features = [*_conv(1, 32), nn.MaxPool2d(2), *_conv(32, 64), nn.MaxPool2d(2)]
    return nn.Sequential(*features, nn.Flatten(), *_dense(3136, 128), nn.Linear(128, 10))


class _ResidualCNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(*_conv(3, 16), nn.MaxPool2d(2))
        self.block = nn.Sequential(*_conv(16, 16), *_conv(16, 16)[:2])
        self.depthwise = nn.Sequential(nn.Conv2d(16, 16, 3, 2, 1, groups=16), nn.BatchNorm2d(16), nn.SiLU())
        self.head = nn.Linear(32, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x = self.stem(image)
        x = torch.relu(x + self.block(x))
        x = torch.cat([self.depthwise(x), nn.functional.avg_pool2d(x, 2)], dim=1)
        return self.head(x.mean((2, 3)))


def residual_cnn() -> nn.Module:
    """Takes `[n, 3, 16, 16]`."""
    return _ResidualCNN()


class _SmallTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(100, 32)
        layer = nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(32, 4)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(self.words(tokens), src_key_padding_mask=tokens == 0)[:, 0])


def small_transformer() -> nn.Module:
    """Takes int64 `[n, length]` below 100, where 0 is padding."""
    return _SmallTransformer()


class _ImageLogits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixel_values: torch.Tensor) -> torch.Tensor:
        return self.model(pixel_values).logits


class _TextLogits(_ImageLogits):
    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids, attention_mask).logits


def resnet50(pretrained: bool) -> nn.Module:
    """Takes `[n, 3, 224, 224]`."""
    from transformers import ResNetConfig
    from transformers import ResNetForImageClassification as ResNet

    return _ImageLogits(
        ResNet.from_pretrained(RESNET50) if pretrained else ResNet(ResNetConfig(num_labels=1000))
    )


def distilbert(pretrained: bool) -> nn.Module:
    """Takes int64 token ids and an attention mask, both `[n, length]`."""
    from transformers import DistilBertConfig
    from transformers import DistilBertForSequenceClassification as DistilBert

    return _TextLogits(
        DistilBert.from_pretrained(DISTILBERT) if pretrained else DistilBert(DistilBertConfig())
    )
