"""One file a provider: pure functions between our messages and its wire format."""
