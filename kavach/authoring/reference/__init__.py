"""The reference pages of `kavach doc`. `outline` says what is in them, and each `as_` module writes one format."""
