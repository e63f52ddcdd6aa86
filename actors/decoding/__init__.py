"""Beam search for many documents and variants at once."""
