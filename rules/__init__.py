"""The standard library and the presets, written in normlang."""
