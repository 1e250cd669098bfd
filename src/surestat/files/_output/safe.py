"""Output that loses nothing. A file appears whole or not at all, and never replaces an input."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from surestat._core.errors import InputError
from surestat.files._paths import would_read

_held: ContextVar[ExitStack] = ContextVar("held")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to, which replaces `path` if the block ends well."""
    with ExitStack() as own:
        try:
            yield own.enter_context(_draft_of(path))
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
        if (drafts := _held.get(None)) is not None:
            drafts.push(own.pop_all())


@contextmanager
def all_or_none() -> Iterator[None]:
    """Hold back every file written in this block until the whole block has ended well."""
    with ExitStack() as drafts:
        drafts.callback(_held.reset, _held.set(drafts))
        try:
            yield
        except BrokenPipeError:
            drafts.close()  # A reader that stops early, as head does, still wants the files.
            raise


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    check_writable(path)
    target = path.resolve()
    if target.exists() and not target.is_file():
        yield path  # A pipe or device is written to, never replaced.
        return
    with tempfile.TemporaryDirectory(prefix=".surestat-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot be written, or that is, or would join, one of the `inputs`."""
    target = path.resolve()
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    places = [target] if target.exists() else []
    places += [target.parent] if target.is_file() or not places else []
    if not all(os.access(place, os.W_OK) for place in places):
        raise InputError(f"Cannot write {path}: permission denied.")
    for source in inputs:
        if would_read(source, target):
            raise InputError(
                f"Cannot write {path}: it is read as input ({source}). Name another file."
            )
