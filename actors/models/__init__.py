"""Summarizers as plain stacks of blocks, built from transformers checkpoints."""
