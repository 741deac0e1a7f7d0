"""Time zones by name, and the times that their clocks skip or repeat."""

import logging
import os
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

log = logging.getLogger(__name__)
_SYSTEM_ZONE = "/etc/localtime"
# None is whatever this process takes for local time.
Zone = tzinfo | None


def local_name() -> str:
    """The IANA name of the local zone, or nothing if it has none. It looks at the disk."""
    name = os.environ.get("TZ", _SYSTEM_ZONE).removeprefix(":") or "UTC"
    if name.startswith("/"):
        if not Path(name).exists():
            return "UTC"
        name = os.path.realpath(name).rpartition("/zoneinfo")[2].partition("/")[2]
    return name if _find(name) else ""


def named(name: str) -> Zone:
    zone = _find(name)
    if name and zone is None:
        log.warning("This machine does not know the zone %s, so its own is used.", name)
    return zone


def wall_time(moment: float, zone: Zone) -> datetime:
    return datetime.fromtimestamp(moment, zone).replace(tzinfo=None, fold=0)


def moments_of(wall: datetime, zone: Zone) -> list[float]:
    """When the clock shows this: never in a skipped hour, and twice in a repeated one."""
    guesses = {wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1)}
    return sorted(moment for moment in guesses if wall_time(moment, zone) == wall)


def first_reached(wall: datetime, zone: Zone) -> float:
    """When the clock first shows this, or jumps over it."""
    while not (moments := moments_of(wall, zone)):
        wall += timedelta(minutes=1)
    return moments[0]


def _find(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None
