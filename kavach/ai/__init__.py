"""Models: messages, type descriptions, the answer reader, retries and providers."""
