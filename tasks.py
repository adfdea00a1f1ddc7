"""Set up a virtual environment in .venv, and run a task in it.

    python tasks.py demo     fit and compare two theories on simulated data
    python tasks.py test     run the tests; further arguments go to pytest
    python tasks.py check    run the linters and the type checker, and build the manual
    python tasks.py package  run the quick start from a wheel and from a git URL

This file runs on older Pythons too, and finds one that emcpy supports.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / "python"


def run(*command, cwd=ROOT, **options):
    status = subprocess.run([str(part) for part in command], cwd=cwd, **options).returncode
    if status:
        sys.exit(status)


def find_python():
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [sys.executable, *(shutil.which(f"python3.{minor}") for minor in (12, 13, 14))]
    candidates += sorted(pyenv.glob("versions/3.*/bin/python"))
    is_supported = "import sys; sys.exit(sys.version_info < (3, 12))"
    for candidate in filter(None, candidates):
        if not subprocess.run([candidate, "-c", is_supported], capture_output=True).returncode:
            return candidate
    sys.exit("emcpy needs Python 3.12 or newer. Install one, and run this again.")


def set_up(requirement):
    """Install, unless this requirement is already there for the present pyproject.toml."""
    stamp, project = VENV / f"installed{requirement}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print("Setting up .venv, which takes a few minutes the first time.", flush=True)
    if not any(SCRIPTS.glob("pip*")):
        run(find_python(), "-m", "venv", VENV)
    run(PYTHON, "-m", "pip", "install", "--quiet", "--editable", requirement)
    stamp.write_bytes(project)


def demo(*arguments):
    set_up(".")
    run(PYTHON, "tutorials/lesson1.py", *arguments)


def test(*arguments):
    set_up(".[test]")
    run(
        PYTHON,
        "-m",
        "pytest",
        "--numprocesses=auto",
        "--maxprocesses=4",
        "--dist=loadfile",
        *arguments,
    )


def check():
    set_up(".[dev]")
    run(PYTHON, "-m", "ruff", "check")
    run(PYTHON, "-m", "ruff", "format", "--check")
    run(PYTHON, "-m", "mypy")
    run(SCRIPTS / "lint-imports")
    run(PYTHON, "-m", "mkdocs", "build", "--strict")


def package():
    set_up(".")
    with tempfile.TemporaryDirectory() as folder:
        run(PYTHON, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ".")
        shutil.copy(ROOT / "tutorials" / "quickstart.py", folder)
        for i, source in enumerate([*Path(folder).glob("*.whl"), f"git+{ROOT.as_uri()}"]):
            target = Path(folder, f"installed{i}")
            run(PYTHON, "-m", "pip", "install", "--quiet", "--no-deps", "--target", target, source)
            run(PYTHON, "quickstart.py", cwd=folder, env={**os.environ, "PYTHONPATH": str(target)})


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (demo, test, check, package)}
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    tasks[sys.argv[1]](*sys.argv[2:])
