"""Turn the safetensors of a SmolLM model into the GGUF that llama.cpp loads."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from ketch.features.local.protocol import Advanced, Reporter

# By the configuration's model_type: llama.cpp's architecture, and its pre-tokenizer.
_FAMILIES = {
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
}
_ROWS_AT_ONCE = 4096


def convert(source: Path, target: Path, quantization: str, report: Reporter) -> None:
    config = json.loads((source / "config.json").read_bytes())
    architecture, pre_tokenizer = _FAMILIES[config["model_type"]]
    draft = target.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, gguf.MODEL_ARCH_NAMES[architecture])
    _add_shape(writer, config)
    _add_tokenizer(writer, source, config, pre_tokenizer)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = [tensor for path in sorted(source.glob("*.safetensors")) for tensor in _tensors(path)]
    for done, (name, weights) in enumerate(tensors, 1):
        gguf_name = names.get_name(name, try_suffixes=(".weight",)) or name
        if "q_proj" in name:
            weights = _rotary_layout(weights, config["num_attention_heads"])
        elif "k_proj" in name:
            weights = _rotary_layout(weights, config["num_key_value_heads"])
        if weights.ndim == 1:
            writer.add_tensor(gguf_name, _as_float(weights))
        else:
            kind = gguf.GGMLQuantizationType["Q8_0" if "embed" in name else quantization]
            writer.add_tensor(gguf_name, _quantized(weights, kind), raw_dtype=kind)
        report(Advanced("Converting", done, len(tensors)))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(target)


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, source: Path, config: dict[str, Any], pre_tokenizer: str
) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(path: Path) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """Each tensor's BF16 bits, mapped and not loaded."""
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise ValueError(f"{name} is {entry['dtype']}, and only BF16 can be converted")
        offset = 8 + header_size + entry["data_offsets"][0]
        yield name, np.memmap(path, np.uint16, "r", offset, tuple(entry["shape"]))


def _as_float(bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    return (np.asarray(bits).astype(np.uint32) << 16).view(np.float32)


def _quantized(bits: NDArray[np.uint16], kind: gguf.GGMLQuantizationType) -> NDArray[Any]:
    starts = range(0, len(bits), _ROWS_AT_ONCE)
    parts = [gguf.quantize(_as_float(bits[at : at + _ROWS_AT_ONCE]), kind) for at in starts]
    return np.concatenate(parts)


def _rotary_layout(weights: NDArray[np.uint16], heads: int) -> NDArray[np.uint16]:
    """ggml rotates neighbouring rows, where transformers pairs the two halves of a head."""
    rows, columns = weights.shape
    halves = weights.reshape(heads, 2, rows // heads // 2, columns)
    return halves.swapaxes(1, 2).reshape(rows, columns)
