"""The use cases, which the command line and any other front end share."""
