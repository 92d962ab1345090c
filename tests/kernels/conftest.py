import pytest

from ternedge.kernels.catalogue import SERVED
from tests.kernels.bundles import save_bundle
from tests.kernels.edge_cases import edge_cases


@pytest.fixture(scope="session")
def bundles(tmp_path_factory):
    """One file of edge cases for each operator that has a kernel, so a new kernel is tested unasked."""
    folder = tmp_path_factory.mktemp("bundles")
    return [save_bundle(edge_cases(each.name), folder / f"{each.name}.npz") for each in SERVED]
