"""Writes the starter model, a dense Granite 4, as GGUF: to_gguf.py FOLDER OUTPUT.

Ollama cannot import this architecture's safetensors, and llama.cpp's converter needs PyTorch.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.float32]
NAMES = {
    "embed_tokens": "token_embd",
    "norm": "output_norm",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "q_proj": "attn_q",
    "k_proj": "attn_k",
    "v_proj": "attn_v",
    "o_proj": "attn_output",
    "output_linear": "ffn_down",
}


def main(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "granite")
    describe(writer, config)
    add_vocabulary(writer, json.loads((folder / "tokenizer.json").read_bytes()))
    add_weights(writer, config, folder / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    kind = gguf.TokenType
    tokens = {number: (text, kind.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        # Control tokens are left out of answers, where Ollama must find <tool_call>.
        is_control = added["content"].startswith("<|")
        tokens[added["id"]] = (added["content"], kind.CONTROL if is_control else kind.USER_DEFINED)
    ordered = [tokens[number] for number in range(len(tokens))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_add_bos_token(False)
    writer.add_token_list([text for text, _ in ordered])
    writer.add_token_types([kind for _, kind in ordered])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], path: Path) -> None:
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = np.memmap(path, mode="r", offset=file.tell())
    header.pop("__metadata__", None)
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, entry in header.items():
        stored = data[slice(*entry["data_offsets"])]
        tensor = gguf.dequantize(stored, gguf.GGMLQuantizationType.BF16).reshape(entry["shape"])
        parts = name.split(".")
        block, role = f"blk.{parts[2]}." if parts[1] == "layers" else "", parts[-2]
        if role in heads:
            # GGUF rotates neighbouring rows, where these pair each head's halves.
            halves = tensor.reshape(heads[role], 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        if role == "input_linear":
            for half, rows in zip(["ffn_gate", "ffn_up"], np.split(tensor, 2), strict=True):
                add_tensor(writer, block + half, rows)
        else:
            add_tensor(writer, block + NAMES[role], tensor)


def add_tensor(writer: gguf.GGUFWriter, name: str, tensor: Tensor) -> None:
    kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
    writer.add_tensor(f"{name}.weight", gguf.quantize(tensor, kind), raw_dtype=kind)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
