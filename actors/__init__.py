"""What holds a device: models, lesions, decoding, and the workers that run them."""
