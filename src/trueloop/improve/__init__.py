"""The policy of raising a score: from bad case to cause, to a small patch, to a gate."""
