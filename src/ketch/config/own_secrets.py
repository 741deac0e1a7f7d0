"""The variables that give control over ketch itself, which no program that it starts may have."""

from collections.abc import Mapping

from ketch.config.layers import environment_name
from ketch.config.settings import Settings

TOKEN_VARIABLE = "KETCH_API_TOKEN"
PASSWORD_VARIABLE = "KETCH_WEB_PASSWORD"


def without_own_secrets(environ: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """With one, a command could answer its own approvals, or start jobs on other machines."""
    names = {TOKEN_VARIABLE, PASSWORD_VARIABLE}
    if fleet_key := settings.fleet.api_key:
        is_reference = fleet_key.startswith("$")
        names.add(fleet_key.strip("${}") if is_reference else environment_name("fleet"))
    return {name: value for name, value in environ.items() if name not in names}
