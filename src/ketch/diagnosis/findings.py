from typing import Literal

import msgspec


class Finding(msgspec.Struct, frozen=True):
    status: Literal["ok", "warn", "fail"]
    name: str
    detail: str

    def __str__(self) -> str:
        return f"{self.status:<6}{self.name:<14}{self.detail}"
