"""Starts a command so that Linux confines it, and all that it starts. It knows nothing of the language.

`child.start` takes a `Policy`. `view` decides which folders the command sees, `survey` finds what must be protected in
them, and `mounts` turns both into arguments for bubblewrap. Inside, `init` runs the command. Afterwards, `undo` takes
back what no mount can prevent.
"""
