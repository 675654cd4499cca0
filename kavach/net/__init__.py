"""HTTP: the httpx client, the connections under it, and the guard on the addresses that the web tool may reach."""
