"""Training a world model, from scratch or with LoRA."""
