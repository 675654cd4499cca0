"""An agent's `state` maps: their names in a store, their keys and values as JSON, and what each method does."""
