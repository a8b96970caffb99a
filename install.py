"""Install this checkout into `.venv`, on the Python version that `.python-version` names.

ONNX Runtime has no build for the latest Python, so the interpreter that runs this script may be
unsuitable. In that case uv locates the required version, or downloads it. This script uses only
the standard library, and syntax that older interpreters accept.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
ENVIRONMENT = CHECKOUT / ".venv"
REQUIRED_VERSION = (CHECKOUT / ".python-version").read_text().strip()


def get_interpreter_path(environment: Path) -> Path:
    """Return the path of the interpreter in a virtual environment."""
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def get_python_version(interpreter: Path) -> str:
    """Return the major and minor version of `interpreter`, such as `3.14`."""
    code = "import sysconfig; print(sysconfig.get_python_version())"
    return subprocess.check_output([interpreter, "-c", code], text=True).strip()


def install_packages(environment: Path, *arguments: str) -> None:
    """Run `pip install` with `arguments` in a virtual environment."""
    command = [str(get_interpreter_path(environment)), "-m", "pip", "install", "-q", *arguments]
    subprocess.run(command, check=True, cwd=CHECKOUT)


def create_environment() -> None:
    """Create `ENVIRONMENT` with the required Python version."""
    if get_python_version(Path(sys.executable)) == REQUIRED_VERSION:
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        return
    with tempfile.TemporaryDirectory() as directory:
        venv.create(directory, with_pip=True, symlinks=os.name != "nt")
        install_packages(Path(directory), "uv")
        run_with_uv = [str(get_interpreter_path(Path(directory))), "-m", "uv", "run"]
        options = ["--no-project", "--python", REQUIRED_VERSION]
        create_venv = ["python", "-m", "venv", str(ENVIRONMENT)]
        subprocess.run([*run_with_uv, *options, *create_venv], check=True, cwd=directory)


def main() -> None:
    """Create the environment if it is absent, and install the requested extras."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extras", nargs="*", help="optional parts, such as text, web or test")
    extras = ",".join(parser.parse_args().extras)
    interpreter = get_interpreter_path(ENVIRONMENT)
    if not interpreter.exists():
        create_environment()
    elif (version := get_python_version(interpreter)) != REQUIRED_VERSION:
        sys.exit(
            f"{ENVIRONMENT} uses Python {version}, but Python {REQUIRED_VERSION} is required. "
            "Remove that directory and run this command again."
        )
    install_packages(ENVIRONMENT, "--editable", f".[{extras}]" if extras else ".")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # pip or uv has already printed the cause.
