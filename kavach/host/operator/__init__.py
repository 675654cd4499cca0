"""An operator's view of agents' stores, from beside the processes that run them."""
