"""The reason codes that code elsewhere looks for. docs/verdicts.md lists them all."""

UNPROVED = "criterion_unproved"
SKIPPED_HERE = "skipped_here"
BEHAVIOUR_CHANGED = "behaviour_changed"
OWN_TESTS = "own_tests"
EDITED = ("protected_changed", "inline_test_changed")
"""A file of tests was edited, in a way that is not known to be harmless."""
BY_THE_OLD_TESTS = ("tests_failed", "tests_missing", "tests_skipped", "check_failed", "no_report", "criterion_unmet")
"""What may fail only because the tests that the work edited were put back as they were."""
VIOLATIONS = ("protected_changed", "no_touch", "too_many_files", "link_leaves_tree")
"""The change touches what it may not."""
