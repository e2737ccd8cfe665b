"""Rules bound to scenes, for any sampler."""
