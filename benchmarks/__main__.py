"""`python -m benchmarks`: list the benchmarks, or run one or all."""

import argparse
import ast
import importlib
import inspect
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import ROOT, common
from longleaf.progress import console

_NOT_BENCHMARKS = ("__init__", "__main__", "baselines", "common")
_USAGE = """\
python -m benchmarks NAME [--data DIR]    runs one; add --help for its options
python -m benchmarks all [--data DIR]     runs them all, which takes days without a GPU"""


def descriptions() -> dict[str, str]:
    """Read from the source, so that the list does not wait for PyTorch."""
    files = sorted(file for file in Path(__file__).parent.glob("*.py") if file.stem not in _NOT_BENCHMARKS)
    return {file.stem: ast.get_docstring(ast.parse(file.read_text("utf-8"))).splitlines()[0] for file in files}


def main() -> None:
    known = descriptions()
    name = sys.argv[1] if sys.argv[1:] else "--help"
    if name in ("-h", "--help"):
        listing = "\n".join(f"  {one:<16}{text}" for one, text in known.items())
        print(_USAGE, listing, common.COLLECTIONS_HELP, sep="\n\n")
    elif name == "all":
        run_all(known, _parser(name, "Run every benchmark.").parse_args(sys.argv[2:]).data)
    elif name in known:
        run_one(name, sys.argv[2:])
    else:
        sys.exit(f"There is no benchmark '{name}'. The choices are all, {', '.join(known)}.")


def run_one(name: str, arguments: list[str]) -> None:
    module = importlib.import_module(f"benchmarks.{name}")
    parser = _parser(name, module.__doc__)
    for parameter in list(inspect.signature(module.main).parameters.values())[1:]:
        choices = module.PARTS if parameter.name == "parts" else None
        _add_option(parser, parameter.name, parameter.default, choices)
    options = vars(parser.parse_args(arguments))
    common.data_folder = options.pop("data").resolve()
    console.quiet = True
    with tempfile.TemporaryDirectory() as scratch:
        module.main(Path(scratch), **options)


def run_all(names: dict[str, str], data: Path) -> None:
    """Each gets a process of its own, since some measure their own memory or hold themselves to one core."""
    failed = []
    for name in names:
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, "-m", "benchmarks", name, "--data", data.resolve()], cwd=ROOT).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}.")


def _parser(name: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m benchmarks {name}", description=description)
    parser.add_argument("--data", type=Path, default=common.data_folder, help="the folder of the collections")
    return parser


def _add_option(parser: argparse.ArgumentParser, name: str, default: object, choices: dict | None) -> None:
    """The default gives the type. A tuple takes several values, and None a path."""
    if default is None:
        parser.add_argument(f"--{name}", type=Path)
    elif isinstance(default, tuple):
        shown = " ".join(map(str, default))
        parser.add_argument(f"--{name}", nargs="+", type=type(default[0]), default=default, choices=choices, help=shown)
    else:
        parser.add_argument(f"--{name}", type=type(default), default=default, help=str(default))


if __name__ == "__main__":
    main()
