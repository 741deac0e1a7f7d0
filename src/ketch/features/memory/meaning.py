"""Compare texts by meaning, with a small model that runs here. It all blocks.

It needs the `recall` extra, and the files that `ketch memory setup` fetches.
"""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ketch.config.paths import Paths, make_private_folder
from ketch.errors import KetchError, UsageError
from ketch.features.memory.entries import Entry
from ketch.text import one_line, well_formed

if TYPE_CHECKING:
    from numpy.typing import NDArray

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_TOKENIZER, _WEIGHTS = "tokenizer.json", "onnx/model_quantized.onnx"
_PACKAGES = ("onnxruntime", "tokenizers", "numpy", "huggingface_hub")
# As long as the texts that it was trained on.
_MAX_TOKENS = 256


def folder_of(paths: Paths) -> Path:
    return paths.models / REPOSITORY.partition("/")[2]


def is_set_up(paths: Paths) -> bool:
    return (folder_of(paths) / _WEIGHTS).is_file() and all(map(find_spec, _PACKAGES))


def fetch(paths: Paths) -> None:
    if not all(map(find_spec, _PACKAGES)):
        raise UsageError("Searching by meaning needs an extra. Run: pip install 'ketch[recall]'")
    from huggingface_hub import hf_hub_download

    make_private_folder(paths.home)
    try:
        for name in () if is_set_up(paths) else (_TOKENIZER, _WEIGHTS):
            hf_hub_download(REPOSITORY, name, local_dir=folder_of(paths))
    except Exception as error:  # the hub's errors share no narrower base
        raise KetchError(f"Fetching {REPOSITORY} failed: {one_line(str(error), 300)}") from error


@cache
def model_in(folder: Path) -> "Model":
    try:
        return Model(folder)
    except Exception as error:  # nor do those of the two libraries
        problem = f"The model in {folder} cannot be loaded ({one_line(str(error))})."
        raise KetchError(f"{problem} Delete it, and run `ketch memory setup`.") from error


class Model:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._session = onnxruntime.InferenceSession(
            str(folder / _WEIGHTS), providers=["CPUExecutionProvider"]
        )

    def vector_of(self, entry: Entry) -> bytes:
        """The mean of three readings, which is steadier than any one."""
        title = f"{entry.name.replace('-', ' ')}. {entry.description}."
        facts, labels = (
            " ".join([*entry.facts, entry.notes]),
            ", ".join(entry.tags + entry.concepts),
        )
        texts = [f"{title} {facts} {labels}", f"{title} {labels}", f"{entry.description}. {facts}"]
        first, second, third = map(self._embedded, texts)
        return bytes(((first + second + third) / 3).tobytes())

    def closeness(self, query: str, vectors: Sequence[bytes]) -> list[float]:
        import numpy

        asked = self._embedded(query)
        known = numpy.frombuffer(b"".join(vectors), numpy.float32).reshape(-1, len(asked))
        return [float(each) for each in known @ asked]

    def _embedded(self, text: str) -> "NDArray[Any]":
        import numpy

        encoded = self._tokenizer.encode(well_formed(text[: 20 * _MAX_TOKENS]))
        ids = numpy.array([encoded.ids], numpy.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        total = self._session.run(None, given)[0][0].sum(axis=0)
        return numpy.asarray(total / numpy.linalg.norm(total), numpy.float32)
