"""The language server. Only `server` knows the protocol; the rest works on offsets into a text."""
