"""`python -m ternedge`, which is also what `torchrun -m ternedge train ...` starts."""

import sys

from ternedge.cli import main

if __name__ == "__main__":
    sys.exit(main())
