"""Converts SmolLM2 from Hugging Face's files to GGUF, without PyTorch."""

import json

import gguf
import ml_dtypes  # noqa: F401 (gives NumPy the bfloat16 that the weights are stored in)
import numpy as np
import safetensors.numpy


def _read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def read_weights(source):
    """The tensors by their GGUF names: matrices as halves, and norms as floats."""
    config = _read_json(source / "config.json")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    weights = {}
    for their_name, values in safetensors.numpy.load_file(source / "model.safetensors").items():
        name = names.get_name(their_name, try_suffixes=[".weight"])
        if name.endswith("attn_q.weight"):
            values = _with_rotary_pairs_adjacent(values, config["num_attention_heads"])
        elif name.endswith("attn_k.weight"):
            values = _with_rotary_pairs_adjacent(values, config["num_key_value_heads"])
        weights[name] = values.astype(np.float16 if values.ndim == 2 else np.float32)
    return weights


def _with_rotary_pairs_adjacent(matrix, heads):
    """Hugging Face pairs a row of a head's first half with one of its second; GGUF, neighbours."""
    by_half = matrix.reshape(heads, 2, -1, matrix.shape[1])
    return by_half.swapaxes(1, 2).reshape(matrix.shape)


def write_miniature(path, source):
    """The same architecture, with one head, eight narrow layers and no token of over a byte."""
    width, inner, layers, tokens = 64, 128, 8, 260
    sizes = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": inner}
    heads = {"num_attention_heads": 1, "num_key_value_heads": 1}
    tokenizer = _read_json(source / "tokenizer.json")
    own = tokenizer["model"]
    own["vocab"] = {text: number for text, number in own["vocab"].items() if number < tokens}
    own["merges"] = own["merges"][:1]
    of_layer = {
        **dict.fromkeys(("attn_norm", "ffn_norm"), (width,)),
        **dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_output"), (width, width)),
        **dict.fromkeys(("ffn_gate", "ffn_up"), (inner, width)),
        "ffn_down": (width, inner),
    }
    shapes = {"token_embd": (tokens, width), "output_norm": (width,)}
    shapes |= {f"blk.{n}.{name}": each for n in range(layers) for name, each in of_layer.items()}
    random = np.random.default_rng(1)
    weights = {
        f"{name}.weight": random.normal(0, 0.1, each).astype("f2" if len(each) == 2 else "f4")
        for name, each in shapes.items()
    }
    _write(path, _read_json(source / "config.json") | sizes | heads, tokenizer, weights)


def write_gguf(path, source, weights):
    _write(path, _read_json(source / "config.json"), _read_json(source / "tokenizer.json"), weights)


def _write(path, config, tokenizer, weights):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    _add_tokenizer(writer, tokenizer)
    for name, values in weights.items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer, tokenizer):
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    types = [gguf.TokenType.NORMAL for _ in tokens]
    for added in tokenizer["added_tokens"]:
        types[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges(tokenizer["model"]["merges"])
