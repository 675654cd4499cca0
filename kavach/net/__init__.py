"""HTTP clients, and the guard on the addresses that they may reach."""
