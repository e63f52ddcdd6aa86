"""Lesions, summaries and RSA by plain transformers and SciPy, sharing no code with the product."""

import copy
import zlib

import numpy as np
import torch
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr


def layers_of(model):
    """The modules that a lesion may touch, and the paths of their linear maps by role."""
    kind = model.config.model_type
    if kind in ("bart", "pegasus"):
        paths = {r: f"self_attn.{r[0]}_proj" for r in ("query", "key", "value")}
        paths |= {"output": "self_attn.out_proj", "up": "fc1", "down": "fc2"}
        return model.model.encoder.layers, paths
    if kind == "t5":
        paths = {r: f"layer.0.SelfAttention.{r[0]}" for r in ("query", "key", "value", "output")}
        dense = {"gate": "wi_0", "up": "wi_1"} if model.config.is_gated_act else {"up": "wi"}
        paths |= {r: f"layer.1.DenseReluDense.{n}" for r, n in (dense | {"down": "wo"}).items()}
        return model.encoder.block, paths
    if kind == "gpt2":
        paths = {"output": "attn.c_proj", "up": "mlp.c_fc", "down": "mlp.c_proj"}
        return model.transformer.h, paths
    paths = {r: f"self_attn.{r[0]}_proj" for r in ("query", "key", "value", "output")}
    return model.model.layers, paths | {r: f"mlp.{r}_proj" for r in ("gate", "up", "down")}


def matrices_of(model, layer, paths):
    """Writable (out, in) views of a layer's weight matrices."""
    found = {role: layer.get_submodule(path).weight.data for role, path in paths.items()}
    if model.config.model_type != "gpt2":
        return found
    fused = layer.attn.c_attn.weight.data.T.chunk(3)
    thirds = dict(zip(("query", "key", "value"), fused, strict=True))
    return {role: matrix.T for role, matrix in found.items()} | thirds


def drop_position_bias(attention):
    """Make one T5 attention ignore the position bias, and hand it on to the next unchanged."""
    forward = attention.forward

    def without_bias(hidden, *args, position_bias=None, **kwargs):
        if position_bias is None:
            position_bias = attention.compute_bias(hidden.shape[1], hidden.shape[1])
        out = forward(hidden, *args, position_bias=torch.zeros_like(position_bias), **kwargs)
        return (out[0], position_bias, *out[2:])

    attention.forward = without_bias


def pass_input_on(module, inputs, output):
    return (inputs[0], *output[1:]) if isinstance(output, tuple) else inputs[0]


def lesioned(model, manipulation=None, layer=None, size=0.5, seed=0):
    """A copy of the model with one layer (counted from 1), or every layer (None), damaged."""
    if manipulation is None:
        return model
    model = copy.deepcopy(model)
    layers, paths = layers_of(model)
    for number, module in enumerate(layers, 1):
        if layer not in (None, number):
            continue
        matrices = matrices_of(model, module, paths)
        if manipulation in ("attention", "zero_qk", "uniform"):
            for role in ("query", "key"):
                matrices[role].zero_()
        if manipulation in ("attention", "zero_qk"):
            matrices["value"].zero_().fill_diagonal_(1)
        if manipulation in ("attention", "uniform") and model.config.model_type == "t5":
            drop_position_bias(module.layer[0].SelfAttention)
        if manipulation in ("attention", "uniform") and model.config.model_type == "qwen2":
            module.self_attn.q_proj.bias.data.zero_()  # rotated biases would not weigh keys equally
        if manipulation == "skip":
            module.register_forward_hook(pass_input_on)
        if manipulation == "noise":
            for role, matrix in matrices.items():
                rng = np.random.default_rng([seed, number, zlib.crc32(role.encode())])
                draw = torch.from_numpy(rng.standard_normal(matrix.shape, dtype=np.float32))
                matrix += draw.to(matrix.device) * (size * matrix.double().std().item())
    return model


@torch.inference_mode()
def generated(model, source, **settings):
    """The tokens that `generate` adds for one unpadded source."""
    ids = torch.tensor([source], device=model.device)
    out = model.generate(ids, attention_mask=torch.ones_like(ids), **settings)[0].tolist()
    return out[1:] if model.config.is_encoder_decoder else out[len(source) :]


@torch.inference_mode()
def reference_loss(model, source, reference):
    """The mean teacher-forced loss of the reference, by the model's own forward pass."""
    if model.config.is_encoder_decoder:
        ids, labels = source, reference
    else:
        ids, labels = source + reference, [-100] * len(source) + reference
    ids, labels = (torch.tensor([row], device=model.device) for row in (ids, labels))
    return model(input_ids=ids, labels=labels).loss.item()


def scipy_rsa(brain, layer):
    """Spearman's rho between cosine RSMs in float64, on the items that the brain has."""
    present = np.isfinite(brain).all(axis=1) & brain.any(axis=1)
    distances = (pdist(x[present].astype(np.float64), "cosine").round(14) for x in (brain, layer))
    return spearmanr(*distances).statistic
