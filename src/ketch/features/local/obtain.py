"""From a model's name to a GGUF file on this machine, fetching it only once."""

import fcntl
import re
import shutil
from pathlib import Path

import msgspec

from ketch.errors import KetchError
from ketch.features.local.protocol import Reporter, Said
from ketch.text import human_size, one_line

_HERE = Path(__file__).parent
_QUANTIZATIONS_BY_MERIT = ("q4_k_m", "q4_k", "q4_0", "q5_k", "q8_0")
_CONVERTED_NAME = "converted.gguf"


class Source(msgspec.Struct, frozen=True):
    repo: str
    file: str = ""
    # Set for a model that comes as safetensors, and is converted here.
    quantization: str = ""
    is_default: bool = False

    def folder(self, models: Path) -> Path:
        return models / self.repo.replace("/", "--")

    def on_disk(self, models: Path) -> Path | None:
        return _best(sorted(self.folder(models).glob(Path(self.file).name or "*.gguf")))


def obtain(name: str, models: Path, report: Reporter) -> Path:
    if Path(name).is_absolute():
        return Path(name)
    sources = _sources(name)
    models.mkdir(parents=True, exist_ok=True)
    if found := _first_on_disk(sources, models):
        return found
    with (models / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            report(Said("Waiting for another ketch that is fetching a model."))
            fcntl.flock(lock, fcntl.LOCK_EX)
        return _first_on_disk(sources, models) or _fetch_first_served(sources, models, report)


def template_for(path: Path) -> str:
    """ketch's template for a model that it converted, and nothing for one that has its own."""
    if path.name != _CONVERTED_NAME:
        return ""
    # An empty thought is how SmolLM3 is told to answer at once.
    opening = "<think>\\n\\n</think>\\n" if "SmolLM3" in path.parent.name else ""
    return (_HERE / "chat_template.jinja").read_text().replace("REPLY_OPENING", opening)


def _sources(name: str) -> list[Source]:
    listed = msgspec.json.decode((_HERE / "models.json").read_bytes(), type=list[Source])
    if not name:
        return [source for source in listed if source.is_default]
    match = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+\.gguf))?", name)
    if match is None:
        raise KetchError(
            f"local/{name} is no model. Use local/OWNER/REPO, local/OWNER/REPO/FILE.gguf, "
            "or local/ and the path of a .gguf file."
        )
    known = [source for source in listed if source.repo == name]
    return known or [Source(match[1], match[2] or "")]


def _first_on_disk(sources: list[Source], models: Path) -> Path | None:
    return next(filter(None, (source.on_disk(models) for source in sources)), None)


def _best(paths: list[Path]) -> Path | None:
    # Vision adapters and the shards of a split model cannot be served alone.
    whole = [path for path in paths if not re.search(r"mmproj|-\d+-of-\d+", path.name)]
    for quantization in (*_QUANTIZATIONS_BY_MERIT, ""):
        for path in whole:
            if quantization in path.name.lower():
                return path
    return None


def _fetch_first_served(sources: list[Source], models: Path, report: Reporter) -> Path:
    from huggingface_hub.errors import HfHubHTTPError

    from ketch.features.local import download

    for source in sources:
        try:
            names = _file_names(source)
            files = [download.RemoteFile.look_up(source.repo, name) for name in names]
        except HfHubHTTPError as error:
            refusal = (
                f"Hugging Face does not serve {source.repo} (HTTP {error.response.status_code})"
            )
            if source is sources[-1]:
                raise KetchError(f"{refusal}. Check the name, or set HF_TOKEN.") from error
            report(Said(f"{refusal}; trying the next model."))
            continue
        except KetchError:
            raise
        except Exception as error:  # the HTTP library's own errors
            reason = one_line(str(error))
            raise KetchError(f"Cannot reach Hugging Face: {reason}. Check the network.") from error
        size = sum(file.size for file in files)
        report(Said(f"Fetching {source.repo} once: {human_size(size)}, into {models}."))
        folder = source.folder(models) / ("source" if source.quantization else "")
        folder.mkdir(parents=True, exist_ok=True)
        converted_size = size * 6 // 10 if source.quantization else 0
        download.require_space(folder, sum(f.bytes_missing(folder) for f in files) + converted_size)
        paths = [download.fetch(file, folder, report) for file in files]
        return _converted(source, folder, report) if source.quantization else paths[0]
    raise AssertionError("the last source either returns or raises")


def _file_names(source: Source) -> list[str]:
    from huggingface_hub import list_repo_files

    if source.file:
        return [source.file]
    names = list_repo_files(source.repo)
    if source.quantization:
        weights = [name for name in names if re.fullmatch(r"[^/]+\.safetensors", name)]
        return ["config.json", "tokenizer.json", *weights]
    best = _best([Path(name) for name in names if name.endswith(".gguf")])
    if best is None:
        raise KetchError(f"{source.repo} has no single-file GGUF. Pick a repository that has.")
    return [str(best)]


def _converted(source: Source, folder: Path, report: Reporter) -> Path:
    from ketch.features.local.convert import convert

    target = folder.parent / _CONVERTED_NAME
    convert(folder, target, source.quantization, report)
    shutil.rmtree(folder)
    return target
