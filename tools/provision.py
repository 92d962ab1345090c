"""Fetch what the other platforms need: `python -m tools.provision`.

Everything lands in the cache folder, and a second run does nothing. Only `--apt` changes the system.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import tomllib

from tools.cache import CACHE, REPOSITORY, build_once, is_built

DEBIAN_PACKAGES = {"qemu-aarch64": "qemu-user", "chromium": "chromium", "npm": "npm", "c++": "g++"}
ARM_PYTHON = "3.11"  # that of Debian 12


@dataclass(frozen=True)
class Kit:
    """A folder of the cache, which `install(folder, packages)` fills with the help of `program`."""

    name: str
    program: str
    packages: tuple[str, ...]
    install: Callable[[Path, tuple[str, ...]], None]

    @property
    def folder(self) -> Path:
        return CACHE / self.name

    @property
    def ready(self) -> bool:
        return is_built(self.folder, self.packages)

    def provide(self) -> str:
        if not self.ready and not shutil.which(self.program):
            return f"skipped, it needs {self.program}"
        build_once(self.folder, self.packages, lambda folder: self.install(folder, self.packages))
        return f"ready in {self.folder}"


def _call(*command: object, cwd: Path | None = None) -> None:
    done = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def install_wheels(folder: Path, packages: tuple[str, ...], *options: str) -> None:
    _call(
        sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--target", folder, *options, *packages
    )


def install_arm_wheels(folder: Path, packages: tuple[str, ...], *options: str) -> None:
    tags = [f"--platform={tag}_aarch64" for tag in ("manylinux2014", "manylinux_2_28", "linux")]
    install_wheels(folder, packages, *tags, f"--python-version={ARM_PYTHON}", *options)


def _install_sysroot(folder: Path, packages: tuple[str, ...]) -> None:
    """Unpack arm64 packages and their dependencies. With an apt state of our own, this needs no root."""
    state = folder / "apt"
    for part in ("lists/partial", "archives/partial"):
        (state / part).mkdir(parents=True)
    (state / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Debug::NoLocking": "true",
        "Dir::Cache": state,
        "Dir::State": state,
        "Dir::State::status": state / "status",
    }
    apt = ["apt-get", *(f"-o{name}={value}" for name, value in settings.items())]
    _call(*apt, "update")
    _call(*apt, "install", "--yes", "--download-only", "--no-install-recommends", *packages)
    for package in state.glob("archives/*.deb"):
        _call("dpkg-deb", "--extract", package, folder)
    shutil.rmtree(state)


def _install_npm(folder: Path, packages: tuple[str, ...]) -> None:
    _call(
        "npm", "install", "--prefix", folder, "--no-package-lock", "--ignore-scripts", "--no-audit", *packages
    )


def _install_conda(folder: Path, packages: tuple[str, ...]) -> None:
    _call("micromamba", "create", "--yes", "--prefix", folder / "env", "--channel", "conda-forge", *packages)


SYSROOT = Kit(
    "arm-sysroot",
    "apt-get",
    (f"python{ARM_PYTHON}-minimal", f"libpython{ARM_PYTHON}-stdlib", "libstdc++6"),
    _install_sysroot,
)
_BASE = tuple(tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"])
ARM_WHEELS = Kit("arm-wheels", sys.executable, _BASE, install_arm_wheels)
OLDEST = Kit(
    "oldest", sys.executable, tuple(f"{need.replace('>=', '==')}.*" for need in _BASE), install_wheels
)
WEB = Kit("web", "npm", ("onnxruntime-web@1.31.1", "playwright-core@1.66.1"), _install_npm)
CPP = Kit("cpp", "micromamba", ("onnxruntime-cpp=1.24.2=*cpu",), _install_conda)
KITS = (SYSROOT, ARM_WHEELS, OLDEST, WEB, CPP)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--apt", action="store_true", help="install missing programs with apt-get (needs root)"
    )
    arguments = parser.parse_args()
    missing = [package for program, package in DEBIAN_PACKAGES.items() if not shutil.which(program)]
    if missing and arguments.apt:
        os.environ["DEBIAN_FRONTEND"] = "noninteractive"
        _call("apt-get", "update")
        _call("apt-get", "install", "--yes", "--no-install-recommends", *missing)
    elif missing:
        print(f"Some platforms will be skipped until you run: apt-get install {' '.join(missing)}")
    with ThreadPoolExecutor(len(KITS)) as pool:
        for kit, outcome in zip(KITS, pool.map(Kit.provide, KITS), strict=True):
            print(f"{kit.name}: {outcome}")


if __name__ == "__main__":
    main()
