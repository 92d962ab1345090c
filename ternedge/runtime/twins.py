"""A float32 model quantized in each of onnxruntime's own ways, as its documentation advises."""

import logging
import math
import platform
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.onnx_model import ONNXModel

from ternedge.errors import first_line
from ternedge.runtime.timing import Arrays

FLOAT, STATIC, DYNAMIC = "float32", "static int8", "dynamic int8"
_BLOCK = 128
_PRODUCTS = ("Gemm", "MatMul")
_BETWEEN_CONVOLUTIONS = ("Add", "AveragePool", "Concat", "Flatten", "GlobalAveragePool", "MaxPool", "Reshape")
_INTEGER_KERNELS = {
    *("QGemm", "QLinearConv", "QLinearMatMul"),
    *("DynamicQuantizeMatMul", "MatMulInteger", "MatMulIntegerToFloat", "MatMulNBits"),
}


@dataclass(frozen=True)
class Twins:
    """The file of each twin that was made, and the reason for each that was not."""

    files: dict[str, Path]
    skipped: dict[str, str]


def make_twins(source: Path, calibration: Sequence[Arrays], folder: Path) -> Twins:
    """Quantize the float32 model `source` into `folder`. A twin counts only if it runs on integer kernels."""
    twins = Twins({FLOAT: source}, {})
    with tempfile.TemporaryDirectory(dir=folder) as scratch, _quiet():
        # The static quantizer folds a bias only into Gemm, and the others take only MatMul.
        plain = save_optimized(source, Path(scratch, "plain.onnx"), fuse=False, without=["MatMulAddFusion"])
        layers = [(node.op_type, math.prod(weights.dims)) for node, weights in _weighted(onnx.load(plain))]
        recipes: dict[str, tuple[tuple[str, ...], Callable[[Path, Path], None]]] = {
            STATIC: ((*_PRODUCTS, "Conv"), partial(_static_int8, calibration=calibration)),
            DYNAMIC: (_PRODUCTS, _dynamic_int8),  # ConvInteger is several times slower than float
            "4-bit": (_PRODUCTS, partial(_few_bits, bits=4)),
            "2-bit": (_PRODUCTS, partial(_few_bits, bits=2)),
        }
        for name, (kinds, quantize) in recipes.items():
            covered = [size for kind, size in layers if kind in kinds]
            if 2 * sum(covered) <= sum(size for _, size in layers):
                twins.skipped[name] = "most of the weights would stay in float"
                continue
            target = folder / f"{name.replace(' ', '-')}.onnx"
            try:
                quantize(plain, target)
                found = count_integer_kernels(target, Path(scratch))
            except Exception as error:  # onnxruntime's errors have no narrower base
                twins.skipped[name] = f"this onnxruntime refuses it: {first_line(error)}"
                continue
            if found < len(covered):
                twins.skipped[name] = f"only {found} of its {len(covered)} layers run on integer kernels"
            else:
                twins.files[name] = target
    return twins


def count_integer_kernels(path: Path, scratch: Path) -> int:
    """Counted after onnxruntime's rewriting, which silently runs in float what it cannot fuse."""
    fused = onnx.load(save_optimized(path, scratch / "fused.onnx", fuse=True))
    return sum(node.op_type in _INTEGER_KERNELS for node in fused.graph.node)


def save_optimized(source: Path, target: Path, *, fuse: bool, without: Sequence[str] = ()) -> Path:
    """Write the graph as onnxruntime rewrites it: in standard operators, or with `fuse` in its own too."""
    levels = ort.GraphOptimizationLevel
    options = ort.SessionOptions()
    options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED if fuse else levels.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    ort.InferenceSession(str(source), options, ["CPUExecutionProvider"], disabled_optimizers=list(without))
    return target


def _weighted(model: onnx.ModelProto) -> Iterator[tuple[onnx.NodeProto, onnx.TensorProto]]:
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type in (*_PRODUCTS, "Conv") and node.input[1] in constants:
            yield node, constants[node.input[1]]


class CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, names: Sequence[str], calibration: Sequence[Arrays]) -> None:
        self._feeds = (dict(zip(names, arrays, strict=True)) for arrays in calibration)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _static_int8(source: Path, target: Path, calibration: Sequence[Arrays]) -> None:
    model = onnx.load(save_optimized(source, target, fuse=False))
    # Codes are kept from one convolution to the next. Attention and its masks stay in float.
    convolves = any(node.op_type == "Conv" for node in model.graph.node)
    between = ("Relu", "Clip", *(_BETWEEN_CONVOLUTIONS if convolves else ()))
    weighted = {node.name for node, _ in _weighted(model)}
    # Arm multiplies signed bytes by signed ones, and x86 unsigned by signed.
    signed = platform.machine().lower() in ("aarch64", "arm64")
    quantization.quantize_static(
        target,
        target,
        CalibrationReader([entry.name for entry in model.graph.input], calibration),
        op_types_to_quantize=[*_PRODUCTS, "Conv", *between],
        nodes_to_exclude=[
            n.name for n in model.graph.node if n.op_type in _PRODUCTS and n.name not in weighted
        ],
        per_channel=False,  # a scale per channel is more accurate, and a third slower at batch 1
        activation_type=quantization.QuantType.QInt8 if signed else quantization.QuantType.QUInt8,
    )


def _dynamic_int8(source: Path, target: Path) -> None:
    quantization.quantize_dynamic(source, target, op_types_to_quantize=["MatMul"])


def _few_bits(source: Path, target: Path, bits: int) -> None:
    """MatMulNBits with int8 arithmetic. onnxruntime's own writer of it needs packages that a device lacks."""
    editor = ONNXModel(onnx.load(source))
    editor.replace_gemm_with_matmul()
    model = editor.model
    for node, tensor in list(_weighted(model)):
        if node.op_type != "MatMul" or len(tensor.dims) != 2:
            continue
        inputs, outputs = tensor.dims
        packed, scales = pack_blocks(numpy_helper.to_array(tensor).T, bits)
        names = [f"{node.output[0]}:{part}" for part in ("packed", "scales")]
        model.graph.initializer.extend(map(numpy_helper.from_array, (packed, scales.ravel()), names))
        sizes = {"K": inputs, "N": outputs, "bits": bits, "block_size": _BLOCK, "accuracy_level": 4}
        node.CopyFrom(
            helper.make_node(
                "MatMulNBits", [node.input[0], *names], node.output, node.name, None, "com.microsoft", **sizes
            )
        )
    if all(entry.domain != "com.microsoft" for entry in model.opset_import):
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    editor.clean_initializers()
    onnx.save(model, target)


def pack_blocks(weights: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """float32 `[outputs, inputs]` to symmetric codes `[outputs, blocks, bytes]` and a scale per block."""
    blocks = np.pad(weights, ((0, 0), (0, -weights.shape[1] % _BLOCK))).reshape(len(weights), -1, _BLOCK)
    middle = 2 ** (bits - 1)
    scales = np.maximum(np.abs(blocks).max(-1, keepdims=True), np.float32(1e-20)) / np.float32(middle - 1)
    codes = (np.rint(blocks / scales) + middle).astype(np.uint8)
    per_byte = 8 // bits
    return np.bitwise_or.reduce([codes[..., i::per_byte] << (bits * i) for i in range(per_byte)]), scales


@contextmanager
def _quiet() -> Iterator[None]:
    """The quantizers give their advice through the root logger."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
