"""The packaged model's world: generated driving, the camera that films it, and the codec of its frames."""
