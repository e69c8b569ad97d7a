"""A SmolLM2 or SmolLM3 checkpoint as a 4-bit GGUF file, a tensor at a time and without torch."""

import json
import math
import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the checkpoint's bfloat16)
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from autoagent.core.errors import AutoagentError
from autoagent.core.settings import Option

_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}
_ROWS_AT_ONCE = 8192


class Checkpoint(NamedTuple):
    config: Path
    tokenizer: Path
    tokenizer_config: Path
    weights: Sequence[Path]
    template: Path | None = None


def convert(
    checkpoint: Checkpoint, name: str, target: Path, progress: Callable[[int, int], None]
) -> None:
    """Write `target`, telling `progress` the bytes of tensors written and their total."""
    try:
        config, tokenizer, tokenizer_config = (json.loads(p.read_bytes()) for p in checkpoint[:3])
        own = checkpoint.template
        template = _unthinking(own.read_text("utf-8")) if own else tokenizer_config["chat_template"]
        with closing(gguf.GGUFWriter(target, config["model_type"])) as writer:
            writer.add_name(name)
            _add_architecture(writer, config)
            _add_tokenizer(writer, config, tokenizer, template)
            _write_tensors(writer, config, checkpoint.weights, progress)
    except (KeyError, ValueError, SafetensorError, gguf.QuantError) as error:
        raise AutoagentError(
            f"Cannot convert {name}: its files are not as expected ({error!r}). "
            f"Delete {target.parent} and try again, or give ",
            Option("model"),
            " a .gguf file.",
        ) from error
    with target.open("rb+") as written:
        os.fsync(written.fileno())


def _unthinking(template: str) -> str:
    """SmolLM3's template, with thinking off and without tags that only training knows.

    The date goes too: it would outdate the engine's saved state every day.
    """
    template = re.sub(r"(?m)^.*(?:\{% (?:end)?generation %\}|\btoday\b).*\n", "", template)
    return "{%- set enable_thinking = false -%}" + template


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)


def _add_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], template: str
) -> None:
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in added if token["special"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_TOKENIZERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)


def _write_tensors(
    writer: gguf.GGUFWriter,
    config: dict[str, Any],
    weights: Sequence[Path],
    progress: Callable[[int, int], None],
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with ExitStack() as opened:
        shards = [opened.enter_context(safe_open(path, framework="numpy")) for path in weights]
        sources = {key: shard for shard in shards for key in shard.keys()}  # noqa: SIM118
        # The file lists every tensor before it holds any, so sizes come from shapes alone.
        kinds, total = {}, 0
        for key, source in sources.items():
            shape = source.get_slice(key).get_shape()
            kinds[key] = kind = _kind(key, shape)
            size = math.prod(gguf.quant_shape_to_byte_shape(shape, kind))
            name = names[key.removesuffix(".weight")] + ".weight"
            writer.add_tensor_info(name, shape, np.dtype(np.float32), size, raw_dtype=kind)
            total += size
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        done = 0
        for key, kind in kinds.items():
            tensor = sources[key].get_tensor(key)
            if count := heads.get(key.split(".")[-2]):
                tensor = _interleave_halves(tensor, count)
            # In parts, as the embeddings would take gigabytes in 32 bits.
            parts = np.array_split(tensor, math.ceil(len(tensor) / _ROWS_AT_ONCE))
            packed = np.concatenate([gguf.quantize(p.astype(np.float32), kind) for p in parts])
            writer.write_tensor_data(packed)
            done += packed.nbytes
            progress(done, total)


def _kind(key: str, shape: list[int]) -> Kind:
    if len(shape) == 1:
        return Kind.F32
    # The embeddings are also the output layer, where rounding changes the choice of token.
    return Kind.Q8_0 if "embed_tokens" in key else Kind.Q4_0


def _interleave_halves(matrix: NDArray[Any], heads: int) -> NDArray[Any]:
    """The checkpoint rotates a head's row i with row i + half; llama.cpp rotates neighbours."""
    rows, columns = matrix.shape
    return matrix.reshape(heads, 2, -1, columns).swapaxes(1, 2).reshape(rows, columns)
