"""Rejects an #include against the layers of docs/architecture.md, and crowded folders."""

import re
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parent.parent
MOST_FILES = 30  # In one folder of src/.

IMPORTER = ["core", "io", "graph", "text", "import/common"]

# What each folder may include, besides itself and the public headers.
ALLOWED = {
    "include/forerun": [],
    "src/core": [],
    "src/platform": ["core"],
    "src/io": ["core"],
    "src/kernels": ["core"],
    "src/eager": ["core", "kernels"],
    "src/graph": ["core"],
    "src/text": ["core", "graph"],
    "src/import/common": IMPORTER,
    "src/import/keras": [*IMPORTER, "import/tensorflow"],
    "src/import/onnx": IMPORTER,
    "src/import/openvino": IMPORTER,
    "src/import/tensorflow": IMPORTER,
    "src/import/tfjs": [*IMPORTER, "import/keras", "import/tensorflow"],
    "src/import/tflite": [*IMPORTER, "import/tensorflow"],
    "src/import/torch": IMPORTER,
    "src/passes": ["core", "graph"],
    "src/backends": ["core", "graph", "kernels"],
    "src/runtime": ["core", "io", "kernels", "eager", "graph", "import", "passes", "backends"],
    "src/export": ["core", "io", "graph", "import", "passes", "backends", "runtime"],
    "src/quantize": ["core", "graph", "import/common", "passes", "backends", "runtime", "export"],
    "src/analysis": ["core", "graph", "passes", "runtime"],
    "src/c_api": ["core", "io"],
    "src/serve": ["core", "io", "analysis"],
    "src/generate": ["core"],
    "src/cli": ["core", "io", "serve"],
    "python": [],
}


def is_allowed(folder: str, bracket: str, header: str) -> bool:
    if folder == "include/forerun" and bracket == "<":
        return bool(re.fullmatch(r"\w+|std\w+\.h", header))  # Only the standard library.
    if ".." in header:
        return False
    is_internal = (ROOT / "src" / header).is_file()
    prefixes = [folder.removeprefix("src/"), *ALLOWED[folder]]
    if "core" in prefixes:
        prefixes.append("platform")  # The part of the core that a port replaces.
    return not is_internal or any(header.startswith(f"{prefix}/") for prefix in prefixes)


def faults(path: Path) -> list[str]:
    name = path.relative_to(ROOT).as_posix()
    folder = next((folder for folder in ALLOWED if name.startswith(f"{folder}/")), None)
    if folder is None:
        return [f"{name}: its folder has no row in {Path(__file__).name}"]
    return [
        f"{name}: {folder}/ may not include {header}"
        for bracket, header in re.findall(r'^#include ([<"])([^>"]+)', path.read_text(), re.M)
        if not is_allowed(folder, bracket, header)
    ]


def crowded_folders() -> list[str]:
    counts = Counter(path.parent for path in (ROOT / "src").rglob("*") if path.is_file())
    return [
        f"{folder.relative_to(ROOT)}: it holds {count} files, and the most is {MOST_FILES}"
        for folder, count in sorted(counts.items())
        if count > MOST_FILES
    ]


def main() -> int:
    paths = [path for top in ("include", "src", "python") for path in (ROOT / top).rglob("*")]
    found = [
        f for path in sorted(paths) if path.suffix in (".h", ".cc", ".cu") for f in faults(path)
    ] + crowded_folders()
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
