"""The priority compositor. It sees margins and levels, never syntax or scenes."""
