"""Estimate the Arm inner loops with llvm-mca, and write docs/kernels.md: `python -m tools.arm_estimates`."""

import json
import re
import subprocess

from ternedge.kernels.compiler import optimised_kernels
from ternedge.kernels.instruction_sets import instruction_sets_of
from ternedge.kernels.products import Product
from tools.pages import fill_sections, markdown_table

CORES = {"neon": ("cortex-a53", "cortex-a72"), "dotprod": ("cortex-a55", "cortex-a76")}
ITERATIONS = 200


def inner_loop(assembly: str, product: Product, height: int) -> str:
    """The basic block that does one step of a tile: the one that prefetches."""
    function = re.search(rf"^tiles._multiply_rows.{height}.{product.name}:.*?\.size", assembly, re.M | re.S)
    (loop,) = (block for block in re.split(r"^\.LBB\w+:", function[0], flags=re.M) if "prfm" in block)
    return re.split(r"^\tb[.\t].*", loop, flags=re.M)[0]


def products_a_cycle(assembly: str, product: Product, height: int, core: str) -> float:
    command = ["llvm-mca", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}", "-json"]
    done = subprocess.run(
        command, input=inner_loop(assembly, product, height), stdout=subprocess.PIPE, text=True, check=True
    )
    cycles = json.loads(done.stdout)["CodeRegions"][0]["SummaryView"]["TotalCycles"]
    return ITERATIONS * height * product.columns * product.step_codes / cycles


def main() -> None:
    rows = []
    for isa in instruction_sets_of("aarch64"):
        target, module = optimised_kernels(isa)
        assembly = target.emit_assembly(module)
        tiles = [(product, height) for product in (isa.bytes, isa.trits) for height in (1, product.rows)]
        for core in CORES[isa.name]:
            rows.append(
                [core, isa.name, *(f"{products_a_cycle(assembly, *tile, core):.0f}" for tile in tiles)]
            )
    header = ["core", "set", "8-bit, one row", "8-bit, many", "three-level, one row", "three-level, many"]
    table = markdown_table(header, rows, left=2)
    fill_sections("docs/kernels.md", {"estimates": table})
    print(table)


if __name__ == "__main__":
    main()
