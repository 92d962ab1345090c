"""`python -m ternedge.kernels` rebuilds the libraries in place."""

from ternedge.kernels.compiler import build_libraries

for library in build_libraries():
    print(library)
