"""What Glob and Grep both do with a glob."""

import re


def split_fixed_start(pattern: str) -> tuple[str, str]:
    """The folders before the first wildcard, and the pattern from there on."""
    if pattern.endswith("/"):
        pattern += "**"
    fixed = re.match(r"(?:[^*?\[{/]*/)*", pattern)
    start = fixed[0] if fixed else ""
    return start, pattern[len(start) :]


def matching(names: list[str], pattern: str) -> list[str]:
    from wcmatch import glob

    return glob.globfilter(names, pattern, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB)
