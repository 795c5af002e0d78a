"""The libraries, and the examples that embed them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build/release"
LIBRARY = BUILD / "lib/libforerun.so"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{ROOT}/include"]


def assert_reads_seven(program):
    environment = os.environ | {"LD_LIBRARY_PATH": str(LIBRARY.parent)}
    assert subprocess.check_output(program, cwd=ROOT / "examples/digits", env=environment) == b"7\n"


@pytest.mark.parametrize("static", [False, True])
def test_the_c_example(tmp_path, static):
    private = re.search("Libs.private: (.*)", (BUILD / "forerun.pc").read_text())[1].split()
    libraries = [BUILD / "src/libforerun.a", *private, "-fuse-ld=mold"] if static else [LIBRARY]
    words = ["cc", "-std=c99", *STRICT, ROOT / "examples/c/digit.c", *libraries]
    subprocess.run([*words, "-o", tmp_path / "digit"], check=True)
    assert_reads_seven(tmp_path / "digit")


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_the_rust_example(tmp_path):
    words = ["rustc", "--edition", "2021", "-D", "warnings", ROOT / "examples/rust/digit.rs"]
    subprocess.run([*words, "-L", LIBRARY.parent, "-o", tmp_path / "digit"], check=True)
    assert_reads_seven(tmp_path / "digit")


def test_the_manuals_cpp_compiles_without_warnings():
    source = ROOT / "examples/cpp/digit.cc"
    subprocess.run(["c++", "-std=c++20", "-fsyntax-only", *STRICT, source], check=True)


def test_the_library_is_small_and_needs_few_others():
    listed = subprocess.check_output(["ldd", LIBRARY], text=True)
    needed = [Path(path) for path in re.findall(r"=> (\S+)", listed)]
    assert len(needed) <= 18  # With the loader and the kernel's own, 20.
    assert not re.search("curl|ssl|crypt|tls|krb|ldap", listed)
    others = [path for path in needed if not re.match(r"lib(c|m|stdc\+\+|gcc_s)\.", path.name)]
    assert sum(path.stat().st_size for path in [LIBRARY, *others]) < 15e6
