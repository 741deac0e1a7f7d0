"""Make the built-in agents that are a role at a tier, such as backend-mid. It all blocks."""

from collections.abc import Iterator

import msgspec

from ketch.config.frontmatter import Document
from ketch.features.guides.reading import BUILT_IN, GuideFile, built_in

_TIERS = ("jr", "mid", "senior")


def at_every_tier() -> Iterator[GuideFile]:
    tiers = [built_in(BUILT_IN / "tiers" / f"{name}.md", name) for name in _TIERS]
    for path in sorted((BUILT_IN / "roles").glob("*.md")):
        role = built_in(path, path.stem)
        for tier in tiers:
            yield _combined(role, tier)


def _combined(role: GuideFile, tier: GuideFile) -> GuideFile:
    fields = role.document.fields | tier.document.fields
    fields["description"] = f"{role.description()} {tier.description()}"
    body = f"{role.document.body}\n\n{tier.document.body}"
    document = Document(role.document.source, fields, body)
    return msgspec.structs.replace(role, name=f"{role.name}-{tier.name}", document=document)
