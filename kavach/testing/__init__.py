"""What `kavach test` and `kavach eval` run."""
