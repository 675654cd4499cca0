"""Events: running a handler once, and running it again from its journal."""
