"""The toolchain and the build cache, on a stand-in CmdStan whose makefile logs each compile."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import hsstan
from hsstan.engines.cmdstan import build as builder
from hsstan.engines.cmdstan.build import STOCK, build
from hsstan.engines.cmdstan.toolchain import find_toolchain
from hsstan.progress import Progress
from tests import support

MAKEFILE = """CMDSTAN_VERSION := {version}
%/model: %/model.stan
\techo half > $@; echo compiled >> '{log}'; sleep $${{PAUSE:-0}}
\tgrep -v mistake $< > $@ || (echo 'Syntax error'; false)
\ttest -e $(CMDSTAN_MAIN_O) || touch $(CMDSTAN_MAIN_O)
"""
BUILD = [sys.executable, "-c", "from hsstan.engines.cmdstan.build import build; print(build('whole').path.read_text())"]
QUIET = Progress(enabled=False)


def make_cmdstan(folder, log, version="2.39.0"):
    for name in ("bin/stanc", "src/cmdstan/main.cpp"):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).touch()
    (folder / "makefile").write_text(MAKEFILE.format(version=version, log=log))
    return folder.resolve()


@pytest.fixture
def log(monkeypatch, tmp_path):
    real = find_toolchain(QUIET)
    monkeypatch.setenv("CXX", real.compiler)
    monkeypatch.setenv("PATH", f"{Path(real.make).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HSSTAN_CACHE", str(tmp_path / "a cache"))
    monkeypatch.setenv("CMDSTAN", str(make_cmdstan(tmp_path / "my cmdstan", tmp_path / "log")))
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    (tmp_path / "log").touch()
    return tmp_path / "log"


def compiles(log):
    return len(log.read_text().split())


def test_eight_processes_share_one_compile(log):
    processes = [subprocess.Popen(BUILD, env=os.environ | {"PAUSE": "2"}, stdout=subprocess.PIPE) for _ in range(8)]
    assert [process.communicate()[0].strip() for process in processes] == [b"whole"] * 8
    assert compiles(log) == 1


def test_a_killed_compile_is_done_again(log, tmp_path_factory):
    environment = os.environ | {"PAUSE": "600", "TMPDIR": str(tmp_path_factory.mktemp("leftovers"))}
    with psutil.Popen(BUILD, env=environment) as first:
        while not compiles(log):
            assert first.poll() is None
            time.sleep(0.02)
        time.sleep(0.2)
        for process in [first, *first.children(recursive=True)]:
            process.kill()
    assert build("whole").path.read_text().strip() == "whole"
    assert compiles(log) == 2


def test_the_key_covers_the_code_the_flags_and_the_cpu(log, monkeypatch):
    paths = {build("a").path, build("a").path, build("b").path, build("a", STOCK).path}
    monkeypatch.setattr(builder, "_target", lambda _: "an older CPU")
    assert len(paths | {build("a").path}) == compiles(log) == 4


def test_a_failed_compile_shows_the_compilers_words(log):
    with pytest.raises(hsstan.ToolchainError, match="Syntax error"):
        build("mistake")


def test_an_unwritable_cache_names_the_remedy(log, monkeypatch):
    monkeypatch.setenv("HSSTAN_CACHE", str(log))
    with pytest.raises(hsstan.ToolchainError, match="Set HSSTAN_CACHE"):
        build("a")


def test_an_old_cmdstan_gives_way_to_the_newest_in_the_home_folder(log, monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(make_cmdstan(tmp_path / "old", log, "2.30.1")))
    folders = [make_cmdstan(tmp_path / ".cmdstan" / f"cmdstan-{number}", log, number) for number in ("2.9.0", "2.38.0")]
    assert find_toolchain(QUIET).cmdstan == folders[1]


def test_a_wrong_cmdstan_setting_is_an_error(log, monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "typo"))
    with pytest.raises(hsstan.ToolchainError, match="CMDSTAN is set to"):
        find_toolchain(QUIET)


def test_a_failed_fetch_names_the_remedy_and_leaves_nothing(log, monkeypatch, tmp_path):
    monkeypatch.delenv("CMDSTAN")
    monkeypatch.setenv("HSSTAN_CONDA_CHANNEL", (tmp_path / "empty channel").as_uri())
    with pytest.raises(hsstan.ToolchainError, match="Could not fetch CmdStan"):
        find_toolchain(QUIET)
    assert {file.suffix for file in (tmp_path / "a cache" / "toolchains").iterdir()} <= {".lock"}


def test_new_data_names_and_hyperparameters_need_no_compile(base_fit, monkeypatch):
    monkeypatch.setattr(builder, "_compile", lambda *_: pytest.fail("compiled again"))
    prior = hsstan.RegularizedHorseshoe(slab_scale=5, global_scale=0.3)
    assert support.fit("y ~ .", hsstan.datasets.load("diabetes"), prior=prior).stan_code == base_fit.stan_code
