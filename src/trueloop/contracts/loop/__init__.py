"""The loop: a policy writes a brief, agents work in copies, the policy judges their snapshots and says when to stop."""
