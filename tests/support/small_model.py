"""Run this to fetch a very small chat model and convert it for llama.cpp."""

import json
import sys
from pathlib import Path

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
SERVER = Path(sys.prefix, "llama", "bin", "llama-server")
MODEL = Path(sys.prefix, "llama", "model.gguf")


def fetch(name):
    from huggingface_hub import hf_hub_download

    data = Path(hf_hub_download(NAME, name)).read_bytes()
    return json.loads(data) if name.endswith(".json") else data


def describe(writer, config):
    from gguf import TokenType

    for setter, key in (
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_bos_token_id, "bos_token_id"),
        (writer.add_eos_token_id, "eos_token_id"),
    ):
        setter(config[key])
    tokenizer = fetch("tokenizer.json")
    controls = {each["content"] for each in tokenizer["added_tokens"]}
    words = [word for word, _ in sorted(tokenizer["model"]["vocab"].items(), key=lambda p: p[1])]
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list(words)
    writer.add_token_types(
        [TokenType.CONTROL if w in controls else TokenType.NORMAL for w in words]
    )
    writer.add_token_merges(merges if isinstance(merges[0], str) else [*map(" ".join, merges)])
    writer.add_chat_template(fetch("tokenizer_config.json")["chat_template"])


def tensors(config):
    """Each tensor of the safetensors file, in llama.cpp's layout."""
    import numpy
    from gguf import GGMLQuantizationType, dequantize

    stored = fetch("model.safetensors")
    body = 8 + int.from_bytes(stored[:8], "little")
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, entry in json.loads(stored[8:body]).items():
        if "shape" in entry:
            start, end = entry["data_offsets"]
            raw = numpy.frombuffer(stored, numpy.uint8, end - start, body + start)
            values = dequantize(raw, GGMLQuantizationType.BF16).reshape(entry["shape"])
            if "q_proj" in name or "k_proj" in name:  # It rotates neighbours, not halves.
                halves = values.reshape(-1, 2, head_size // 2, values.shape[1])
                values = halves.transpose(0, 2, 1, 3).reshape(values.shape)
            yield name.removesuffix(".weight"), values


def convert():
    import gguf

    config, unfinished = fetch("config.json"), MODEL.with_suffix(".new")
    writer, eight_bits = gguf.GGUFWriter(unfinished, "llama"), gguf.GGMLQuantizationType.Q8_0
    describe(writer, config)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in tensors(config):
        kind = eight_bits if values.ndim > 1 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(f"{names[name]}.weight", gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(MODEL)


if __name__ == "__main__":
    convert()
