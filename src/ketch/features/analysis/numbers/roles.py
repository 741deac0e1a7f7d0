"""Tell what each field of a JSON log is for, by its name."""

import re

from ketch.features.analysis import fields
from ketch.features.analysis.numbers.results import FieldRole

_NAMES: dict[FieldRole, str] = {
    "time": r"t|ts|time|date|datetime|asctime|created|(.*_)?timestamp|.*_at|(event|log)_time",
    "level": r"(log_?)?level(_?name)?|lvl|severity(_text)?",
    "error": r"err|error|exception|exc_info|(err|error|exception)_(message|msg|type|name|code)",
    "message": r"msg|message|event|text|log",
    "id": r"(.*_)?(id|uuid|guid)",
    "duration": r"(.*_)?(duration|latency|elapsed|took|response_time)(_.*)?|.*_ms",
    "status": r"(.*_)?status(_code)?",
}


def role_of(path: fields.Path) -> FieldRole | None:
    """The whole path comes first, so that `error.message` is an error and no message."""
    for keys in (path, path[-1:]):
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", "_".join(keys)[:200])
        name = re.sub(r"[\W_]+", "_", spaced).strip("_").lower()
        for role, pattern in _NAMES.items():
            if re.fullmatch(pattern, name):
                return role
    return None
