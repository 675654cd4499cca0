"""The gate, which takes each call of an agent through limits, approvals and the audit log."""
