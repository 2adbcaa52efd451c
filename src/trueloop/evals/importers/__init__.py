"""Converting other tools' configuration to suites."""
