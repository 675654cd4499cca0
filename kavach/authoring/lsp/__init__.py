"""The language server. Only `server` knows the protocol; the rest works with paths and offsets."""
