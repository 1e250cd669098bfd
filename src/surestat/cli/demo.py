"""``surestat demo``: example tables, and the real commands run on them."""

import filecmp
import shlex
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from surestat._core.errors import InputError, warn

_METHODS = ("twosample", "conformal", "lifetest", "operators")


def demo(
    folder: Path = Path("surestat-demo"),
    /,
    *,
    only: Literal["twosample", "conformal", "lifetest", "operators"] | None = None,
    run: Annotated[Callable[[Sequence[str]], int], Parameter(parse=False)],
) -> None:
    """Write example tables, and run each command on them.

    Example: surestat demo

    Parameters
    ----------
    folder
        Where the tables and results go. No file that is there already is changed.
    only
        Show just this method.
    """
    from surestat.files import check_writable

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the demo.")
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder / "any.csv")
    # The commands run elsewhere, so that they neither read nor replace a file of the user's.
    with tempfile.TemporaryDirectory() as scratch:
        with chdir(scratch):
            for method in [only] if only else _METHODS:
                _show(method, run)
        for file in sorted(Path(scratch).iterdir()):
            _deliver(file, folder / file.name)
    print(f"The tables and results are in {folder}. Run any of these commands there.")


def _show(method: str, run: Callable[[Sequence[str]], int]) -> None:
    from surestat.files import write_table

    example = import_module(f"surestat.cli.examples.{method}")
    for name, table in example.tables().items():
        write_table(table, Path(name))
    for line in example.COMMANDS:
        print(f"$ surestat {line}", end="\n\n", flush=True)
        run(shlex.split(line))
        print(flush=True)


def _deliver(file: Path, target: Path) -> None:
    from surestat.files import replacing

    if not target.exists():
        with replacing(target) as draft:
            shutil.copyfile(file, draft)
    elif not filecmp.cmp(file, target, shallow=False):
        warn(f"{target} differs from the demo's file of that name, and was left as it is.")
