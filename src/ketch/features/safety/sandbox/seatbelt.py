"""Limits as sandbox-exec's arguments, for macOS."""

from ketch.features.safety.sandbox.limits import Limits

_START = """(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev"))
(deny appleevent-send)
(deny lsopen)
(deny signal)
(allow signal (target same-sandbox))
(deny network-outbound (remote unix-socket))"""
_NO_NETWORK = "(deny network*)"
_NAME_LOOKUP = '(allow network-outbound (literal "/private/var/run/mDNSResponder"))'
_WRITABLE = "(allow file-read* file-write* (subpath {0}))"
_READ_ONLY = "(allow file-read* (subpath {0}))(deny file-write* (subpath {0}))"
_HIDDEN = "(deny file-read-data file-write* (subpath {0}))"
_PINNED = "(deny file-write-unlink (literal {0}))"


def arguments(limits: Limits) -> list[str]:
    """Paths go in as parameters, so that none can be read as part of the profile."""
    kept = [*limits.read_only, *limits.reserved]
    rules = [(path, _WRITABLE) for path in limits.writable]
    rules += [(path, _READ_ONLY) for path in kept]
    rules += [(path, _HIDDEN) for path in (*limits.hidden, *limits.hidden_anywhere)]
    rules.sort(key=lambda rule: len(rule[0].parts))  # the last match wins
    folders = dict.fromkeys(folder for path in (*kept, *limits.hidden) for folder in path.parents)
    rules += [(folder, _PINNED) for folder in folders]
    profile = [_START, _NAME_LOOKUP if limits.has_network else _NO_NETWORK]
    parameters = []
    for number, (path, template) in enumerate(rules):
        parameters += ["-D", f"P{number}={path}"]
        profile.append(template.format(f'(param "P{number}")'))
    return [*parameters, "-p", "\n".join(profile)]
