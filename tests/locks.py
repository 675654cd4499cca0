"""Tells whether processes are alive by a lock that they hold, since those in a sandbox have ids of their own."""

import fcntl


def is_locked(path):
    with open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
