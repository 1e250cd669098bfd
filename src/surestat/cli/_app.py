"""The list of commands, and what is checked before one runs."""

import shlex
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from surestat import InputError, SurestatWarning, __version__
from surestat.cli._options.common import Run, current_run
from surestat.cli._streams import tell
from surestat.cli.compare import compare
from surestat.cli.demo import demo
from surestat.cli.learn_dynamics import learn_dynamics
from surestat.cli.learn_kernel import learn_kernel
from surestat.cli.lifetest import lifetest
from surestat.cli.plan import plan
from surestat.cli.predict import predict
from surestat.cli.reproduce import reproduce

_COMMANDS: tuple[Callable[..., int | None], ...] = (
    demo,
    compare,
    predict,
    lifetest,
    plan,
    learn_kernel,
    learn_dynamics,
    reproduce,
)

# The options that name a table to write.
_TABLE_OUTPUTS = ("out", "fitted", "predictions")

app = App(
    name="surestat",
    help="Statistics with stated guarantees. Start with: surestat demo",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for position, command in enumerate(_COMMANDS):
    app.command(command, sort_key=position)


def run(arguments: Sequence[str]) -> int:
    """Run one command, showing each warning once, and let errors through."""
    try:
        command, bound, unparsed = app.parse_args(arguments, exit_on_error=False, print_error=False)
    except UnusedCliTokensError as error:
        advice = "Put a glob in quotes, and repeat an option for each of its values."
        raise InputError(f"{error} {advice}") from error
    except CycloptsError as error:
        raise InputError(str(error)) from error
    if "run" in unparsed:  # The demo runs the other commands.
        bound.arguments["run"] = run
    with ExitStack() as stack:
        stack.callback(
            current_run.reset, current_run.set(Run(shlex.join(["surestat", *arguments])))
        )
        stack.enter_context(_guarding_outputs(bound.arguments))
        stack.enter_context(warnings.catch_warnings(action="always", category=SurestatWarning))
        warnings.showwarning = _show_warning
        status = command(*bound.args, **bound.kwargs) or 0
        sys.stdout.flush()  # If this fails, no file is replaced.
        return status


def _guarding_outputs(arguments: Mapping[str, Any]) -> AbstractContextManager[None]:
    """Refuse a bad output path before the work, and put the files in place after it."""
    tables = [arguments[name] for name in _TABLE_OUTPUTS if arguments.get(name) is not None]
    report = getattr(arguments.get("output"), "report", None)
    if not tables and report is None:
        return nullcontext()
    from surestat.files import all_or_none, check_table_path, check_writable

    given = (value for name, value in arguments.items() if name not in _TABLE_OUTPUTS)
    listed = (value if isinstance(value, tuple) else (value,) for value in given)
    inputs = [path for values in listed for path in values if isinstance(path, Path)]
    for path in filter(None, [*tables, report]):
        check_writable(path, inputs)
    for path in tables:
        check_table_path(path)
    if len({path.resolve() for path in tables}) < len(tables):
        raise InputError("Two of the tables to write have the same name; give each its own.")
    if report is not None and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write {report}: a report is a web page, so name it FILE.html.")
    return all_or_none()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    shown = current_run.get(Run("")).warnings
    if str(message) not in shown:
        shown.append(str(message))
        tell("warning", message)
