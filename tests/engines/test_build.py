import platform
import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
from filelock import FileLock

from horseshoe.cache import taking_turns
from horseshoe.engines.native import build, tape


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_library_is_rebuilt(kept, tmp_path, monkeypatch):
    (tmp_path / "replay.cpp").write_text('extern "C" int train() { return 0; }')
    monkeypatch.setattr(build, "SOURCES", tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    library = build.build_library("float32")
    whole, built_at = library.read_bytes(), library.stat().st_mtime_ns
    assert build.build_library("float32").stat().st_mtime_ns == built_at
    library.write_bytes(whole[: int(kept * len(whole))])
    build.load_kernels.__wrapped__("float32")("train", [])
    assert library.stat().st_size == len(whole)


def test_a_node_without_a_compiler_finds_the_library_and_another_cpu_does_not(monkeypatch):
    library = build.build_library("float32")
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert build.build_library("float32") == library
    monkeypatch.setattr(build, "cpu_kind", lambda: "another")
    with pytest.raises(build.NoKernelsError, match="no-such-compiler"):
        build.build_library("float32")


@pytest.mark.skipif(platform.system() != "Linux", reason="reads ELF symbols")
def test_builds_in_one_process_share_no_variable():
    command = ["nm", "--dynamic", "--defined-only", build.build_library("float32")]
    symbols = subprocess.check_output(command, text=True).splitlines()
    # The loader keeps one copy of a "unique" symbol for all libraries.
    assert symbols and not [line for line in symbols if line.split()[1] == "u"]


def test_a_job_stops_waiting_for_a_lock_that_is_never_released(tmp_path):
    with FileLock(tmp_path / "lock") as held, taking_turns(tmp_path / "lock", seconds=0.01):
        assert held.is_locked


def test_the_cache_folder_follows_xdg_and_survives_an_unwritable_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert build.cache_folder() == tmp_path / "horseshoe"
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert build.cache_folder().is_relative_to(tmp_path / "home")
    (tmp_path / "file").touch()  # not even root can make a folder under a file
    monkeypatch.setenv("HOME", str(tmp_path / "file"))
    assert build.cache_folder().is_dir() and build.cache_folder() == build.cache_folder()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
@pytest.mark.parametrize("compiler", ["c++ -DPRETEND_AVX512", "c++ -mno-avx", "clang++"])
def test_kernels_for_other_processors_and_compilers_agree(make_case, compiler, monkeypatch):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"no {compiler}")
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setattr(build, "FLAGS", [*build.FLAGS, "-O0"])  # compiles several times sooner
    monkeypatch.setattr(tape, "load_kernels", cache(build.load_kernels.__wrapped__))
    dense = make_case("both", {"precision": "float32"})
    sparse = make_case("decoder sparse", {"precision": "float32"}, width=48, feed_forward=528)
    for case in (dense, sparse):
        engine = case.trained("native", [0], 1)[0]
        np.testing.assert_allclose(engine.state(0)[1], case.plainly_trained(0, 1)[0][1], atol=3e-8)
