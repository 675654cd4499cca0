"""Tasks, and the scheduler that gives them turns on one thread."""
