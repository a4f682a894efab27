"""Converts SmolLM2 or SmolLM3 (BF16 safetensors, tied embeddings) to GGUF. Usage: to_gguf.py FOLDER OUT

SmolLM2 is written at eight bits, ready to serve. SmolLM3 keeps its sixteen, for llama-quantize.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Json = dict[str, Any]
Kind = gguf.GGMLQuantizationType


@dataclass
class Family:
    name: str
    architecture: gguf.MODEL_ARCH
    pre_tokenizer: str
    weights: Kind


# By the `model_type` of config.json.
FAMILIES = {
    "llama": Family("SmolLM2", gguf.MODEL_ARCH.LLAMA, "smollm", Kind.Q8_0),
    "smollm3": Family("SmolLM3-3B", gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe", Kind.BF16),
}


def describe_model(writer: gguf.GGUFWriter, family: Family, config: Json) -> None:
    writer.add_name(family.name)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{family.weights.name}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def describe_tokenizer(writer: gguf.GGUFWriter, family: Family, tokenizer: Json) -> None:
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kinds = {token["id"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED for token in added}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([kinds.get(i, gguf.TokenType.NORMAL) for i in range(len(ids))])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]])
    writer.add_add_bos_token(False)


def tensors(file: Path) -> Iterator[tuple[str, np.ndarray]]:
    """numpy has no bfloat16, so each value stays two opaque bytes."""
    raw = np.memmap(file, mode="r")
    data_start = 8 + int(raw[:8].view("<u8")[0])
    header = json.loads(bytes(raw[8:data_start]))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        assert entry["dtype"] == "BF16"
        start, end = (data_start + offset for offset in entry["data_offsets"])
        yield name, raw[start:end].view("<u2").reshape(entry["shape"])


def widen(tensor: np.ndarray) -> np.ndarray:
    """A bfloat16 is the upper half of a float32."""
    return (np.array(tensor, dtype="<u4") << 16).view("<f4")


def interleave_rope(tensor: np.ndarray, heads: int) -> np.ndarray:
    """ggml pairs neighbouring rows for rotary embeddings; the source pairs a head's two halves."""
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


def convert(folder: Path, out: Path) -> None:
    config, tokenizer, tokenizer_config = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    family = FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(out, gguf.MODEL_ARCH_NAMES[family.architecture])
    describe_model(writer, family, config)
    describe_tokenizer(writer, family, tokenizer)
    writer.add_chat_template(tokenizer_config.get("chat_template") or (folder / "chat_template.jinja").read_text())
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    for file in sorted(folder.glob("*.safetensors")):
        for source_name, tensor in tensors(file):
            if "q_proj" in source_name:
                tensor = interleave_rope(tensor, config["num_attention_heads"])
            elif "k_proj" in source_name:
                tensor = interleave_rope(tensor, config["num_key_value_heads"])
            name = names.get_name(source_name, try_suffixes=(".weight",))
            if name is None:
                raise SystemExit(f"error: GGUF has no name for the tensor {source_name}")
            if tensor.ndim == 1:
                writer.add_tensor(name, widen(tensor))
            elif family.weights == Kind.BF16:
                writer.add_tensor(name, tensor, raw_dtype=Kind.BF16)
            else:
                writer.add_tensor(name, gguf.quantize(widen(tensor), family.weights), raw_dtype=family.weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
