import shlex

import pytest
from click.testing import CliRunner

from hsstan.cli.main import main
from tests import support

LEVELS = ["=1+1", "01", "\x1b[31mred"]


def invoke(command):
    return CliRunner().invoke(main, shlex.split(command), prog_name="hsstan", catch_exceptions=False)


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A folder with data.csv, and the fit.nc that the command made of it."""
    folder, table = tmp_path_factory.mktemp("study"), support.markers(n=60, p=3).drop(columns="sex").round(3)
    table.assign(arm=LEVELS * 20, age=100 * table.age.round(2)).round(3).to_csv(folder / "data.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        done = invoke("fit 'y ~ .' data.csv --seed 1 --chains 2 --min-ess 50 --out fit.nc")
    assert done.exit_code == 0, done.stderr
    return folder


@pytest.fixture
def run(study, tmp_path, monkeypatch):
    """Runs a command in a folder with copies of the study's files, and checks its exit status."""
    for file in study.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    monkeypatch.chdir(tmp_path)

    def checked(command, status=0):
        done = invoke(command)
        assert done.exit_code == status, done.output
        return done

    return checked
