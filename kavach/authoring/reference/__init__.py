"""The reference of `kavach doc`: `outline` says what is in it, and the other modules are views of that."""
