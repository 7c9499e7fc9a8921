"""Runs mypy on the source, linked into the shape that it has once installed."""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main() -> int:
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch, "fxnn")
        package.mkdir()
        for path in (ROOT / folders.pop("fxnn")).iterdir():
            (package / path.name).symlink_to(path)
        for name, folder in folders.items():
            (package / name.removeprefix("fxnn.")).symlink_to(ROOT / folder)
        options = ["--config-file", str(ROOT / "pyproject.toml"), "--cache-dir", str(ROOT / ".mypy_cache")]
        return subprocess.run([sys.executable, "-m", "mypy", *options, "-p", "fxnn"], cwd=scratch).returncode


if __name__ == "__main__":
    sys.exit(main())
