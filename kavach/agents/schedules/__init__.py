"""Schedules: the times that a handler's `at` names, and the one event that each makes."""
