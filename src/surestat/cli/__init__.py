"""The command line: each command reads, calls and prints.

Commands import the numerical packages inside their bodies, so that ``--help`` starts at once.
"""

from surestat.cli._main import main

__all__ = ["main"]
