"""What ketch and the process that serves the model say to each other, a JSON object a line."""

from collections.abc import Callable

import msgspec


class Order(msgspec.Struct, frozen=True):
    # A repository, a file, or nothing for the default.
    model: str
    folder: str
    window: int
    api_key: str


class Said(msgspec.Struct, frozen=True, tag=True):
    text: str


class Advanced(msgspec.Struct, frozen=True, tag=True):
    label: str
    done: int
    total: int


class Ready(msgspec.Struct, frozen=True, tag=True):
    address: str


class Failed(msgspec.Struct, frozen=True, tag=True):
    reason: str


Report = Said | Advanced | Ready | Failed
Reporter = Callable[[Report], None]
