"""The reports of `content`: as JSON, in a terminal and as files."""
