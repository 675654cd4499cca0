"""`std.sql`: SQLite and PostgreSQL. `functions.py` makes the calls, and the drivers below it know no Kavach value."""
