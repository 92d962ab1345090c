"""Where the kernel library is, and what it does on this CPU."""

import ctypes
import platform
import sys
from functools import cache

from ternedge.errors import TernedgeError
from ternedge.kernels import FOLDER, library_name


def find_library() -> str | None:
    """The path of this platform's kernel library, or None where there is none."""
    path = FOLDER / library_name(platform.machine())
    # A 32-bit Raspberry Pi OS reports the 64-bit kernel's machine.
    return str(path) if sys.platform == "linux" and sys.maxsize > 2**32 and path.is_file() else None


def kernel_library() -> str:
    """The path to give to `onnxruntime.SessionOptions.register_custom_ops_library`."""
    path = find_library()
    if path is None:
        raise TernedgeError(
            f"there is no kernel library for {sys.platform} on {platform.machine()} in {FOLDER}: "
            "it is built for 64-bit Linux on x86_64 and aarch64, and models run without it elsewhere"
        )
    return path


def instruction_set() -> str | None:
    """The instruction set that a session made now would use; None where no kernel would run."""
    path = find_library()
    if path is None:
        return None
    problem = ctypes.c_char_p()
    name = _opened(path).TernedgeInstructionSet(ctypes.byref(problem))
    if problem.value:
        raise TernedgeError(problem.value.decode())
    return name.decode() if name else None


def kernel_name(operator_name: str) -> str | None:
    """The kernel that serves an operator here, such as "avx512 popcount"; None when its body runs."""
    if instruction_set() is None:
        return None
    name = _opened(kernel_library()).TernedgeKernelName(operator_name.encode())
    return name.decode() if name else None


@cache
def _opened(path: str) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(path)
    except OSError as error:
        raise TernedgeError(f"cannot load the kernel library, so reinstall ternedge: {error}") from error
    library.TernedgeInstructionSet.restype = library.TernedgeKernelName.restype = ctypes.c_char_p
    return library
