"""Run the Python blocks of a page in order, in a scratch folder that holds a copy of models/.

python -m tools.doc_examples docs/*.md     also runs the blocks marked slow, which the tests leave out
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(r"^(<!-- slow -->\n)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def python_blocks(page: Path, slow: bool) -> list[str]:
    return [code for marker, code in _BLOCK.findall(page.read_text(encoding="utf-8")) if slow or not marker]


def run_page(page: Path, slow: bool) -> None:
    blocks, home, namespace = python_blocks(page, slow), Path.cwd(), {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "models", Path(folder) / "models")
        os.chdir(folder)
        try:
            for number, code in enumerate(blocks, 1):
                exec(compile(code, f"{page.name}, block {number}", "exec"), namespace)
        finally:
            os.chdir(home)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        run_page(Path(name), slow=True)
        print(f"{name}: ok")
