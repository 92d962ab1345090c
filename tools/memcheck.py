"""Replay the kernels' edge cases under valgrind: `python -m tools.memcheck`.

Exits with 3 on a wrong answer, or on a report with the kernel library in its stack. The loader and Python have
reports of their own, which are left out.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import ternedge as te
from ternedge.kernels.catalogue import SERVED
from tests.kernels import replay
from tests.kernels.bundles import save_bundle
from tests.kernels.edge_cases import edge_cases


def main() -> int:
    library, cases = te.kernel_library(), {operator.name: edge_cases(operator.name) for operator in SERVED}
    with tempfile.TemporaryDirectory() as folder:
        bundles = [save_bundle(some, Path(folder, f"{name}.npz")) for name, some in cases.items()]
        log = Path(folder, "log.xml")
        # Whole vectors carry unwritten lanes, which only ever meet weights of zero.
        options = ["--undef-value-errors=no", "--partial-loads-ok=no", "--redzone-size=128"]
        options += ["--show-leak-kinds=definite", "--xml=yes", f"--xml-file={log}"]
        command = ["valgrind", *options, sys.executable, replay.__file__, library, "1", *bundles]
        wrong = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        errors = ElementTree.parse(log).findall("error")
    ours = [error for error in errors if library in (place.text for place in error.find("stack").iter("obj"))]
    for error in ours:
        print(error.findtext("what") or error.findtext("xwhat/text"), *(fn.text for fn in error.iter("fn")))
    failed = sum(map(len, wrong.values()))
    print(f"{sum(map(len, cases.values()))} cases: {len(ours)} bad accesses or leaks, {failed} wrong answers")
    return 3 if ours or failed else 0


if __name__ == "__main__":
    sys.exit(main())
