"""What holds for every file that is stored: it is whole, and it has no credentials in it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

_SECRET_NAME = re.compile(
    r"(.*[_-])?(api_?key|(access|private|secret)_?key|secret|password|passwd|credentials?)"
    r"|((.*_)?(api|access|auth|bearer|hf|hub|refresh|session|slack|bot)_?)?token|authorization",
    re.IGNORECASE,
)
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes `path`'s place only once it is whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace `path` by `text` in UTF-8."""
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def without_secrets(value: Any) -> Any:
    """A copy of nested plain types, less the entries named like secrets and the logins in URLs."""
    if isinstance(value, dict):
        return {n: without_secrets(v) for n, v in value.items() if not _is_secret(n, v)}
    if isinstance(value, list):
        return [without_secrets(each) for each in value]
    return _URL_LOGIN.sub("", value) if isinstance(value, str) else value


def _is_secret(name: Any, value: Any) -> bool:
    return not isinstance(value, bool | None) and bool(_SECRET_NAME.fullmatch(str(name)))
