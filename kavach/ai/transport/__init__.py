"""The sending of model requests: addresses, keys, retries, throttling and the framing of streams."""
