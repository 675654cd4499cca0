"""An event's journal: the steps that it has recorded, and the order in which a replay gets them back."""
