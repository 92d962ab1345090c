"""Hatchling's hook: generate the kernel libraries for every wheel, editable ones included."""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelLibraries(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from ternedge.kernels.compiler import build_libraries

        # Git ignores them, so the wheel would too.
        build_data["artifacts"] += [
            f"/{path.relative_to(Path(self.root).resolve())}" for path in build_libraries()
        ]
