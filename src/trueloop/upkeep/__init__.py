"""Looking after the machine and the state folder."""
