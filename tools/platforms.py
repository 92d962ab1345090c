"""Run Python on another CPU or another onnxruntime: `python -m tools.platforms cortex-a53 script.py`.

Emulation shows that results are right, and says nothing of speed. `tools.provision` fetches the parts.
"""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.cache import CACHE, REPOSITORY, build_once
from tools.provision import ARM_PYTHON, ARM_WHEELS, OLDEST, SYSROOT, WEB, Kit

# The part number and the features that Linux reports for each core.
ARM_CORES = {
    "cortex-a53": (0xD03, "fp asimd crc32 cpuid"),
    "cortex-a72": (0xD08, "fp asimd crc32 cpuid"),
    "cortex-a76": (0xD0B, "fp asimd crc32 atomics fphp asimdhp cpuid asimdrdm asimddp"),
}


def find_missing(programs: tuple[str, ...], kits: tuple[Kit, ...]) -> str:
    """Why something cannot run here, or nothing if it can."""
    lacking = [name for name in dict.fromkeys(programs) if not shutil.which(name)] + [
        k.name for k in kits if not k.ready
    ]
    return f"needs {', '.join(lacking)}: run python -m tools.provision" if lacking else ""


@dataclass(frozen=True)
class Platform:
    """A Python, under `emulator` as the CPU `cpu` if these are given, with only `packages` if that is."""

    emulator: str = ""
    cpu: str = ""
    packages: Kit | None = None

    @property
    def missing(self) -> str:
        if self.emulator == "qemu-x86_64" and platform.machine() != "x86_64":
            return "needs an x86-64 host"
        kits = (SYSROOT, ARM_WHEELS) if self.cpu in ARM_CORES else (self.packages,) if self.packages else ()
        return find_missing((self.emulator,) if self.emulator else (), kits)

    def run(self, *arguments: object, home: Path = REPOSITORY, **options: Any) -> subprocess.CompletedProcess:
        """`python *arguments` with ternedge imported from `home`; `options` go to `subprocess.run`."""
        command: list[object] = [sys.executable]
        if self.cpu in ARM_CORES:
            command = ["-L", _arm_root(self.cpu), SYSROOT.folder / f"usr/bin/python{ARM_PYTHON}"]
        if self.emulator:
            command = [self.emulator, "-cpu", self.cpu, *command]
        search = [home]
        if self.packages:
            command.append("-S")  # no site-packages, so no torch
            search.append(self.packages.folder)
        # A forced OpenBLAS kernel belongs to the host's CPU.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
        environment |= {"PYTHONPATH": os.pathsep.join(map(str, search)), "ORT_DISABLE_TELEMETRY": "1"}
        environment |= options.pop("env", {})
        return subprocess.run([str(word) for word in (*command, *arguments)], env=environment, **options)


def _arm_root(core: str) -> Path:
    """The sysroot with a /proc/cpuinfo for this core: onnxruntime crashes on the host's."""
    part, features = ARM_CORES[core]
    text = "".join(
        f"processor\t: {index}\nFeatures\t: {features}\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
        f"CPU variant\t: 0x0\nCPU part\t: {part:#x}\nCPU revision\t: 1\n\n"
        for index in range(os.cpu_count() or 1)
    )

    def build(root: Path) -> None:
        for name in ("lib", "usr"):
            (root / name).symlink_to(SYSROOT.folder / name)
        (root / "proc").mkdir()
        (root / "proc/cpuinfo").write_text(text)

    return build_once(CACHE / core, text, build)


PLATFORMS = {
    "native": Platform(),
    "oldest": Platform(packages=OLDEST),
    # AVX2 and no AVX-512, less the system features that qemu would warn of.
    "haswell": Platform("qemu-x86_64", "Haswell-v2,-pcid,-x2apic,-tsc-deadline,-invpcid"),
    "nehalem": Platform("qemu-x86_64", "Nehalem"),  # no AVX at all
    **{core: Platform("qemu-aarch64", core, ARM_WHEELS) for core in ARM_CORES},
}
WEB_HOSTS = ("node", "chromium")


def missing_for_web(host: str) -> str:
    return find_missing(("node", host), (WEB,))


def run_node(script: str, *arguments: object) -> subprocess.CompletedProcess:
    """One of the checkout's scripts, told where onnxruntime-web and Chromium are."""
    places = {"WEB_PACKAGES": str(WEB.folder), "CHROMIUM": shutil.which("chromium") or ""}
    # Optimising all of onnxruntime's WebAssembly takes far longer than these runs, and changes no result.
    command = ["node", "--liftoff-only", str(REPOSITORY / script), *map(str, arguments)]
    return subprocess.run(command, env=os.environ | places, capture_output=True, text=True, timeout=600)


def main() -> None:
    name, *arguments = sys.argv[1:] or [""]
    if name not in PLATFORMS:
        sys.exit(f"usage: python -m tools.platforms {{{','.join(PLATFORMS)}}} [arguments of python]")
    sys.exit(PLATFORMS[name].missing or PLATFORMS[name].run(*arguments).returncode)


if __name__ == "__main__":
    main()
