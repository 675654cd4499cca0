"""The audit log, which has one entry for each gated call."""
