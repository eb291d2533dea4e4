"""Keep credentials out of everything that a run stores, since people share its files."""

import re
from typing import Any

_SECRET_NAME = re.compile(
    r"(.*[_-])?(api_?key|(access|private|secret)_?key|secret|password|passwd|credentials?)"
    r"|((.*_)?(api|access|auth|bearer|hf|hub|refresh|session|slack|bot)_?)?token|authorization",
    re.IGNORECASE,
)
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")


def without_secrets(value: Any) -> Any:
    """A copy of nested plain types, less the entries named like secrets and the logins in URLs."""
    if isinstance(value, dict):
        return {n: without_secrets(v) for n, v in value.items() if not _is_secret(n, v)}
    if isinstance(value, list):
        return [without_secrets(each) for each in value]
    return _URL_LOGIN.sub("", value) if isinstance(value, str) else value


def _is_secret(name: Any, value: Any) -> bool:
    return not isinstance(value, bool | None) and bool(_SECRET_NAME.fullmatch(str(name)))
