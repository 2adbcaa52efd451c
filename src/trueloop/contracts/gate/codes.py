"""The reason codes that code elsewhere looks for. docs/verdicts.md lists them all."""

UNPROVED = "criterion_unproved"
SKIPPED_HERE = "skipped_here"
BEHAVIOUR_CHANGED = "behaviour_changed"
OWN_TESTS = "own_tests"
VIOLATIONS = ("protected_changed", "no_touch", "too_many_files", "link_leaves_tree")
"""The change touches what it may not."""
