"""The policies that contracts give the shared loop in `agents/loop`: meeting one, and drafting one."""
