"""The test runner behind `kavach test` and `kavach eval`."""
