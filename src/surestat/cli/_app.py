"""The list of commands, and how a run ends."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from surestat import InputError, NoEstimateError, __version__
from surestat._core.summary import printable

_COMMANDS = ("demo", "compare", "predict", "lifetest", "plan", "learn-kernel", "reproduce")

app = App(
    name="surestat",
    help="Statistics with stated guarantees. Start with: surestat demo",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for position, command in enumerate(_COMMANDS):
    function = command.replace("-", "_")
    app.command(f"surestat.cli.{function}:{function}", name=command, sort_key=position)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain about the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (CycloptsError, InputError, NoEstimateError, OSError) as error:
        print(f"error: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        return 2
    return status or 0


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)
