"""Small random summarizers, for checking a device and for tests."""

from typing import Any

import torch
import transformers

VOCABULARY, POSITIONS, LAYERS = 200, 160, 3
START, PAD, EOS = 0, 1, 2

_BART = {
    "d_model": 48,
    "encoder_layers": LAYERS,
    "decoder_layers": 2,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 64,
    "decoder_ffn_dim": 64,
    "max_position_embeddings": POSITIONS,
    "decoder_start_token_id": START,
    "forced_eos_token_id": None,
}
_T5 = {"d_model": 48, "d_kv": 8, "d_ff": 64, "num_layers": LAYERS, "num_heads": 4}
_T5 |= {"num_decoder_layers": 2, "decoder_start_token_id": START}
_LLAMA = {"hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": LAYERS, "head_dim": 72}
_LLAMA |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": POSITIONS}

SHAPES: dict[str, tuple[str, dict[str, Any]]] = {
    "bart": ("bart", _BART | {"scale_embedding": True}),
    "pegasus": ("pegasus", _BART | {"scale_embedding": True, "activation_function": "relu"}),
    "t5": ("t5", _T5),
    "gated-t5": ("t5", _T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    "gpt2": ("gpt2", {"n_embd": 48, "n_layer": LAYERS, "n_head": 4, "n_positions": POSITIONS}),
    "llama": ("llama", _LLAMA),
    "mistral": ("mistral", _LLAMA),
    "qwen2": ("qwen2", _LLAMA),
}


@torch.no_grad()
def tiny_model(shape: str) -> Any:
    """Weights large enough that the text depends on the source, and ends at varied lengths."""
    kind, sizes = SHAPES[shape]
    special = {"bos_token_id": START, "pad_token_id": PAD, "eos_token_id": EOS}
    config = transformers.AutoConfig.for_model(kind, vocab_size=VOCABULARY, **special, **sizes)
    auto = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    with torch.random.fork_rng(devices=[]):
        model = getattr(transformers, auto).from_config(config, dtype=torch.float32).eval()
        torch.manual_seed(0)
        for name, weight in model.named_parameters():
            if weight.ndim == 1:
                weight.normal_(0 if name.endswith("bias") else 1, 0.1)
            elif kind == "t5" and name.endswith(".q.weight"):  # T5 does not scale its scores
                weight.normal_(0, 0.1)
            elif weight.requires_grad:
                weight.normal_(0, 0.2)
        head = model.lm_head.weight
        ids = torch.randint(VOCABULARY, (32, 16))
        favourites = model(input_ids=ids, labels=ids.flip(0)).logits.argmax(dim=-1)
        head[EOS] = head[favourites.flatten().bincount().topk(6).indices].sum(dim=0) * 0.38
    return model
