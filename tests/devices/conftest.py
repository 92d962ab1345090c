import pytest


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    from tools.parity.cases import make_cases

    return {case.name: case for case in make_cases(tmp_path_factory.mktemp("cases"), rows=40, quick=True)}
