"""Writes a Llama of one layer with random weights, as a GGUF file. It knows nothing, so what it
says under a grammar shows the grammar alone."""

import random
import struct

WIDTH, HIDDEN, HEADS = 32, 64, 2
ALIGNMENT = 32
UINT32, INT32, FLOAT32, STRING, ARRAY = 4, 5, 6, 8, 9
NORMAL, UNKNOWN, CONTROL, BYTE = 1, 2, 3, 6
SCALARS = {UINT32: "<I", INT32: "<i", FLOAT32: "<f"}

TOKENS = ([("<unk>", UNKNOWN), ("<s>", CONTROL), ("</s>", CONTROL)]
          + [(f"<0x{byte:02X}>", BYTE) for byte in range(256)] + [("▁", NORMAL)])

METADATA = {
    "general.architecture": (STRING, "llama"),
    "llama.context_length": (UINT32, 4096),
    "llama.embedding_length": (UINT32, WIDTH),
    "llama.feed_forward_length": (UINT32, HIDDEN),
    "llama.block_count": (UINT32, 1),
    "llama.attention.head_count": (UINT32, HEADS),
    "llama.attention.layer_norm_rms_epsilon": (FLOAT32, 1e-5),
    "tokenizer.ggml.model": (STRING, "llama"),
    "tokenizer.ggml.tokens": (ARRAY, (STRING, [text for text, _ in TOKENS])),
    "tokenizer.ggml.token_type": (ARRAY, (INT32, [kind for _, kind in TOKENS])),
    "tokenizer.ggml.scores": (ARRAY, (FLOAT32, [0.0] * len(TOKENS))),
}

TENSORS = {
    "token_embd": [WIDTH, len(TOKENS)],
    "output_norm": [WIDTH],
    "output": [WIDTH, len(TOKENS)],
    "blk.0.attn_norm": [WIDTH],
    **{f"blk.0.attn_{part}": [WIDTH, WIDTH] for part in ["q", "k", "v", "output"]},
    "blk.0.ffn_norm": [WIDTH],
    "blk.0.ffn_gate": [WIDTH, HIDDEN],
    "blk.0.ffn_up": [WIDTH, HIDDEN],
    "blk.0.ffn_down": [HIDDEN, WIDTH],
}


def encode(type, value):
    if type == STRING:
        return struct.pack("<Q", len(value.encode())) + value.encode()
    if type == ARRAY:
        inner, items = value
        return struct.pack("<IQ", inner, len(items)) + b"".join(encode(inner, x) for x in items)
    return struct.pack(SCALARS[type], value)


def write_tiny_model(path, seed=1):
    generator = random.Random(seed)
    head = b"GGUF" + struct.pack("<IQQ", 3, len(TENSORS), len(METADATA))
    for key, (type, value) in METADATA.items():
        head += encode(STRING, key) + encode(UINT32, type) + encode(type, value)
    weights = b""
    for name, shape in TENSORS.items():
        head += encode(STRING, f"{name}.weight")
        head += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(weights))
        count = shape[0] * (shape[1] if len(shape) > 1 else 1)
        weights += struct.pack(f"<{count}f", *(generator.gauss(0, 0.3) for _ in range(count)))
    path.write_bytes(head + bytes(-len(head) % ALIGNMENT) + weights)
