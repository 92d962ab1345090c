"""Emit, compile, link: from the generator to a shared library, for any machine from any host."""

import subprocess
import sys
import tempfile
from pathlib import Path

from llvmlite import binding as llvm
from llvmlite import ir

from ternedge.errors import TernedgeError
from ternedge.files import PathLike, replacing
from ternedge.kernels import FOLDER, library_name
from ternedge.kernels.entry import EXPORTS, define_entry
from ternedge.kernels.instruction_sets import MACHINES, InstructionSet, instruction_sets_of
from ternedge.kernels.registration import define_kernels


def _empty_module(machine: str) -> ir.Module:
    module = ir.Module("ternedge")
    module.triple = f"{machine}-unknown-linux-gnu"
    return module


def _zig(tool: str, *arguments: PathLike) -> None:
    command = [sys.executable, "-m", "ziglang", tool, *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise TernedgeError(f"cannot build the kernel library: {tool} says: {finished.stderr.strip()}")


def optimised_kernels(isa: InstructionSet) -> tuple[llvm.TargetMachine, llvm.ModuleRef]:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    module = _empty_module(isa.machine)
    define_kernels(module, isa)
    target = llvm.Target.from_triple(module.triple).create_target_machine(
        features=",".join(f"+{feature}" for feature in isa.features), reloc="pic", codemodel="small"
    )
    module.data_layout = str(target.target_data)
    parsed = llvm.parse_assembly(str(module))
    parsed.verify()
    # The generator has chosen its vectors and its unrolling.
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    tuning.loop_unrolling = tuning.loop_interleaving = False
    passes = llvm.create_pass_builder(target, tuning)
    passes.getModulePassManager().run(parsed, passes)
    return target, parsed


def _compile_kernels(isa: InstructionSet, folder: Path) -> Path:
    target, module = optimised_kernels(isa)
    compiled = folder / f"{isa.name}.o"
    compiled.write_bytes(target.emit_object(module))
    return compiled


def _compile_entry(machine: str, folder: Path) -> Path:
    """With zig's LLVM, because llvmlite's can assemble CPUID only when it runs on x86 itself."""
    module, source, compiled = _empty_module(machine), folder / "entry.ll", folder / "entry.o"
    define_entry(module, machine)
    source.write_text(str(module))
    _zig("clang", f"--target={module.triple}", "-fPIC", "-O1", "-c", source, "-o", compiled)
    return compiled


def build_library(machine: str, folder: Path) -> Path:
    path = folder / library_name(machine)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        objects = [_compile_kernels(isa, scratch) for isa in instruction_sets_of(machine)]
        objects.append(_compile_entry(machine, scratch))
        exports = scratch / "exports"
        exports.write_text(f"{{ global: {'; '.join(EXPORTS)}; local: *; }};")
        # nodelete: onnxruntime closes the library with the session options, which sessions may outlive.
        options = ["-shared", "-z", "nodelete", "-z", "now", f"--version-script={exports}"]
        _zig("ld.lld", *options, *objects, "-o", scratch / path.name)
        with replacing(path) as draft:
            draft.write_bytes((scratch / path.name).read_bytes())
    return path


def build_libraries(folder: Path = FOLDER) -> list[Path]:
    return [build_library(machine, folder) for machine in MACHINES]
