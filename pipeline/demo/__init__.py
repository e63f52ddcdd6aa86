"""The embedded study. Its passages and articles are model-written, and its EEG is simulated."""
