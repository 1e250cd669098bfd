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
from surestat.cli._options import Run, current_run
from surestat.cli._streams import tell
from surestat.cli.compare import compare
from surestat.cli.demo import demo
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
    reproduce,
)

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
    """Refuse a bad ``--out`` or ``--report`` before the work, and put them in place after it."""
    out, report = arguments.get("out"), getattr(arguments.get("output"), "report", None)
    if out is None and report is None:
        return nullcontext()
    from surestat.files import all_or_none, check_table_path, check_writable

    inputs = [path for name, path in arguments.items() if isinstance(path, Path) and name != "out"]
    for path in filter(None, [out, report]):
        check_writable(path, inputs)
    if out is not None:
        check_table_path(out)
    if report is not None and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write {report}: a report is a web page, so name it FILE.html.")
    return all_or_none()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    shown = current_run.get(Run("")).warnings
    if str(message) not in shown:
        shown.append(str(message))
        tell("warning", message)
