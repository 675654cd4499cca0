"""What the commands are made of: projects, loading, running and testing."""
