"""The world model: an MM-DiT that denoises a plan and its video, and the codecs between pixels and latents."""
