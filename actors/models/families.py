"""Where each family of summarizers keeps its parts. A new family is one more entry here."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Layout:
    """Module paths of one stack: `root` from the model, then from the stack, then from a block."""

    root: str
    blocks: str
    tokens: str
    attention: str
    attention_norm: str
    feed_norm: str
    projections: tuple[str, ...]  # query, key, value (or one for all three), then output
    feed: dict[str, str] = field(hash=False)  # module name to role; absent ones are passed over
    activation: str
    positions: str | None = None
    position_bias: str | None = None
    rotary: str | None = None
    embedding_norm: str | None = None
    final_norm: str | None = None
    cross: str | None = None
    cross_norm: str | None = None
    norm_first: bool = True


@dataclass(frozen=True)
class Family:
    depth: str  # the configuration's name for the number of layers that can be lesioned
    decoder: Layout
    encoder: Layout | None = None


def _bart_like(encoder: Layout) -> Family:
    decoder = replace(
        encoder, root="model.decoder", cross="encoder_attn", cross_norm="encoder_attn_layer_norm"
    )
    return Family("encoder_layers", decoder, encoder)


_BART = Layout(
    root="model.encoder",
    blocks="layers",
    tokens="embed_tokens",
    positions="embed_positions",
    embedding_norm="layernorm_embedding",
    attention="self_attn",
    attention_norm="self_attn_layer_norm",
    feed_norm="final_layer_norm",
    projections=("q_proj", "k_proj", "v_proj", "out_proj"),
    feed={"fc1": "up", "fc2": "down"},
    activation="activation_fn",
    norm_first=False,
)


def _t5(root: str, feed: int) -> Layout:
    roles = {"wi": "up", "wi_0": "gate", "wi_1": "up", "wo": "down"}
    return Layout(
        root=root,
        blocks="block",
        tokens="embed_tokens",
        position_bias="block.0.layer.0.SelfAttention",
        final_norm="final_layer_norm",
        attention="layer.0.SelfAttention",
        attention_norm="layer.0.layer_norm",
        feed_norm=f"layer.{feed}.layer_norm",
        projections=("q", "k", "v", "o"),
        feed={f"layer.{feed}.DenseReluDense.{name}": role for name, role in roles.items()},
        activation=f"layer.{feed}.DenseReluDense.act",
    )


_GPT2 = Layout(
    root="transformer",
    blocks="h",
    tokens="wte",
    positions="wpe",
    final_norm="ln_f",
    attention="attn",
    attention_norm="ln_1",
    feed_norm="ln_2",
    projections=("c_attn", "c_proj"),
    feed={"mlp.c_fc": "up", "mlp.c_proj": "down"},
    activation="mlp.act",
)

_LLAMA = Layout(
    root="model",
    blocks="layers",
    tokens="embed_tokens",
    rotary="rotary_emb",
    final_norm="norm",
    attention="self_attn",
    attention_norm="input_layernorm",
    feed_norm="post_attention_layernorm",
    projections=("q_proj", "k_proj", "v_proj", "o_proj"),
    feed={f"mlp.{role}_proj": role for role in ("gate", "up", "down")},
    activation="mlp.act_fn",
)

FAMILIES = {
    "bart": _bart_like(_BART),
    "pegasus": _bart_like(
        replace(_BART, embedding_norm=None, final_norm="layer_norm", norm_first=True)
    ),
    "t5": Family(
        "num_layers",
        replace(
            _t5("decoder", 2), cross="layer.1.EncDecAttention", cross_norm="layer.1.layer_norm"
        ),
        _t5("encoder", 1),
    ),
    "gpt2": Family("n_layer", _GPT2),
    "llama": Family("num_hidden_layers", _LLAMA),
    "mistral": Family("num_hidden_layers", _LLAMA),
    "qwen2": Family("num_hidden_layers", _LLAMA),
}
