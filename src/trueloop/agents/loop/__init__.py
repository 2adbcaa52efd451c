"""The loop that every job shares: assign work, let agents do it, judge it, and stop."""
