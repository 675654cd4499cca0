"""`std.mail`: reading messages, sending them, and fetching them from a mailbox."""
