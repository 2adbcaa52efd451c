"""Content: checking pages, and measuring and tuning the verifier."""
