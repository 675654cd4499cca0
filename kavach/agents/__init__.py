"""Running agents, and the gate that their calls pass."""
