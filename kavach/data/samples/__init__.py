"""Made-up values of any type, for dry runs, fake models and generated tests."""
