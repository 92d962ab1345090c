"""Build the last commit's wheel, install it for aarch64 without torch, and verify models/ on each Arm core.

`python -m tools.arm_wheel` exits with 3 unless each core picks its own kernels and every model passes.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.cache import REPOSITORY
from tools.platforms import PLATFORMS
from tools.provision import install_arm_wheels

KERNELS = {"cortex-a53": "neon", "cortex-a72": "neon", "cortex-a76": "dotprod"}


def install_wheel(folder: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", REPOSITORY, folder / "clone"], check=True)
    build = ["wheel", "--quiet", "--no-deps", "--wheel-dir", folder, folder / "clone"]
    subprocess.run([sys.executable, "-m", "pip", *build], check=True)
    install_arm_wheels(folder / "site", tuple(map(str, folder.glob("*.whl"))), "--no-deps")
    return folder / "site"


def passes(core: str, site: Path, model: Path) -> bool:
    command = ("-m", "ternedge", "verify", "--json", model)
    done = PLATFORMS[core].run(*command, home=site, cwd=site, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout, done.stderr)
        return False
    return any(KERNELS[core] in comparison["engine"] for comparison in json.loads(done.stdout)["comparisons"])


def main() -> int:
    if reason := PLATFORMS["cortex-a53"].missing:
        sys.exit(reason)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        site = install_wheel(Path(folder))
        for core, kernels in KERNELS.items():
            for model in sorted(REPOSITORY.glob("models/*.onnx")):
                results.append(passes(core, site, model))
                print(
                    f"{core}, {kernels} kernels, {model.name}: {'ok' if results[-1] else 'FAILED'}",
                    flush=True,
                )
    return 0 if results and all(results) else 3


if __name__ == "__main__":
    sys.exit(main())
