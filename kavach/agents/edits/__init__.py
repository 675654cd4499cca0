"""What an edit of the program means for the totals, keys and events that an agent has stored."""
