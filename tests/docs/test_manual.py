"""The manual's examples work, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# The pages whose examples run in examples/digits. Those of extensions.md have tests of their own.
NAMES = "c command-line contributing converting cpp devices migrating python refusals serving"
PAGES = ["README.md", *(f"docs/{name}.md" for name in NAMES.split())]


def examples(*languages):
    """Each page that has blocks in these languages, with those blocks."""
    fence = rf"^ *```(?:{'|'.join(languages)})\n(.*?)^ *```"
    found = {page: re.findall(fence, (ROOT / page).read_text(), re.S | re.M) for page in PAGES}
    return [pytest.param(blocks, id=page) for page, blocks in found.items() if blocks]


@pytest.fixture
def in_digits_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/digits", tmp_path / "digits"))
    monkeypatch.setenv("PATH", str(ROOT / "build/release/bin"), prepend=os.pathsep)


@pytest.mark.parametrize("blocks", examples("sh"))
def test_commands_succeed(blocks, in_digits_folder):
    subprocess.run(["bash", "-exc", "".join(blocks)], check=True)


@pytest.mark.parametrize("blocks", examples("python"))
def test_python_runs(blocks, in_digits_folder):
    exec("".join(map(textwrap.dedent, blocks)), {})


@pytest.mark.parametrize("blocks", examples("c", "cpp", "cmake"))
def test_compiled_examples_are_excerpts_of_tested_sources(blocks):
    paths = [path for top in ("examples", "src") for path in (ROOT / top).rglob("*")]
    sources = [path.read_text() for path in paths if path.suffix in (".h", ".c", ".cc", ".txt")]
    everything = "".join("".join(sources).split())
    for block in blocks:
        found = "".join(block.split()) in everything
        assert found, block


def prose(page):
    return re.sub(r"(`+).*?\1", "", page.read_text(), flags=re.S)


def test_links_lead_to_files():
    broken = [
        f"{page.name}: {target}"
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", prose(page))
        if not (page.parent / target).exists()
    ]
    assert not broken
