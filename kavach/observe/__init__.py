"""What a run shows of itself: the trace, OpenTelemetry, and the timelines of the page."""
