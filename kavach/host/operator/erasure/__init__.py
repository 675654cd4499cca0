"""Removes what agents keep of one person or thing. Start at `erase.py`."""
