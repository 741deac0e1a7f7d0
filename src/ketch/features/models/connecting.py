"""Keep a provider's key, or the choice of the local model, for later runs. It blocks."""

from ketch.config import editing
from ketch.config.paths import Paths, make_private_folder
from ketch.errors import UsageError
from ketch.llm.routing import LOCAL


def connect(paths: Paths, provider: str, key: str = "") -> str:
    """Returns the model to use. Keys go in local.json, which people keep out of their dotfiles."""
    key = key.strip()
    if provider != LOCAL and not (key.isascii() and key.isprintable() and " " not in key and key):
        raise UsageError("That is no key: it is empty, or holds spaces or unusual characters.")
    make_private_folder(paths.home)
    file = paths.home / "local.json"
    if provider != LOCAL:
        editing.set_value(file, ("providers", provider, "apiKey"), key)
    editing.set_value(file, ("model",), provider)
    return provider
