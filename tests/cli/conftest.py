import socket
from types import SimpleNamespace

import pytest

from ternedge.cli import main
from tests.cli.plants import plant_rows, write_table


@pytest.fixture
def ternedge(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        found = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert found == status, err
        if status in (1, 2):
            assert err.count("ternedge: error: ") == 1 and err.splitlines()[-1].startswith(
                "ternedge: error: "
            )
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def plants(tmp_path_factory):
    """A model that `train` made of a table, with its data and recording, and the connections it tried."""
    folder = tmp_path_factory.mktemp("plants")
    made = SimpleNamespace(model=folder / "plants.onnx", recording=folder / "answers.npz", connections=[])
    made.data = write_table(folder / "plants.csv", plant_rows(400))
    options = ["--hidden", "32", "--epochs", "30", "--quiet", "-o", made.model, "--record", made.recording]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda _, address: made.connections.append(address))
        patch.setattr(socket, "getaddrinfo", lambda host, *_, **__: made.connections.append(host))
        assert main(["train", str(made.data), *map(str, options)]) == 0
    return made
