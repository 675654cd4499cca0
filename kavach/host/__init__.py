"""Kavach inside other systems: the Python API, the server, the web page and telemetry."""
