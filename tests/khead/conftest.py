import pytest

from tests.khead.tiny_denoiser import write_denoiser


@pytest.fixture(scope="session")
def denoiser(tmp_path_factory):
    from ternedge.khead import Denoiser

    return Denoiser(str(write_denoiser(tmp_path_factory.mktemp("denoiser"))))
