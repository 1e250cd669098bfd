"""The list of commands, what is checked before one runs, and how a run ends."""

import io
import os
import shlex
import sys
import traceback
import warnings
from collections.abc import Mapping, Sequence
from contextvars import copy_context
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from surestat import InputError, NoEstimateError, SurestatWarning, __version__
from surestat._core.summary import printable
from surestat.cli._options import Run, current_run
from surestat.cli.compare import compare
from surestat.cli.demo import demo
from surestat.cli.learn_kernel import learn_kernel
from surestat.cli.lifetest import lifetest
from surestat.cli.plan import plan
from surestat.cli.predict import predict
from surestat.cli.reproduce import reproduce

_COMMANDS = (demo, compare, predict, lifetest, plan, learn_kernel, reproduce)

app = App(
    name="surestat",
    help="Statistics with stated guarantees. Start with: surestat demo",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for position, command in enumerate(_COMMANDS):
    app.command(command, sort_key=position)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a letter shows its code. A pipe or file loses nothing.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        status = run(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain about the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        return _fail("There is not enough memory for this request.")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else error)
    except UnusedCliTokensError as error:
        return _fail(f"{error} Put a glob in quotes, and repeat an option for each of its values.")
    except (CycloptsError, InputError, NoEstimateError) as error:
        return _fail(error)
    except Exception:
        # Python's own status would be 1, which a script takes for a met --fail-below.
        traceback.print_exc()
        return 70
    return status


def run(arguments: Sequence[str]) -> int:
    """Run one command, showing each warning once, and let errors through."""
    command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    _check_outputs(bound.arguments)
    context = copy_context()
    context.run(current_run.set, Run(shlex.join(["surestat", *arguments])))
    with warnings.catch_warnings(action="always", category=SurestatWarning):
        warnings.showwarning = _show_warning
        return context.run(command, *bound.args, **bound.kwargs) or 0


def _check_outputs(arguments: Mapping[str, Any]) -> None:
    """Refuse a bad ``--out`` or ``--report`` now, and not once the work is done."""
    out, report = arguments.get("out"), getattr(arguments.get("output"), "report", None)
    if out is None and report is None:
        return
    from surestat.files import check_table_path, check_writable

    inputs = [path for name, path in arguments.items() if isinstance(path, Path) and name != "out"]
    for path in filter(None, [out, report]):
        check_writable(path, inputs)
    if out is not None:
        check_table_path(out)
    if report is not None and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write {report}: a report is a web page, so name it FILE.html.")


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    shown = current_run.get(Run("")).warnings
    if str(message) not in shown:
        shown.append(str(message))
        print(f"warning: {printable(message)}", file=sys.stderr)


def _fail(cause: object) -> int:
    print(f"error: {printable(' '.join(str(cause).splitlines()))}", file=sys.stderr)
    return 2
