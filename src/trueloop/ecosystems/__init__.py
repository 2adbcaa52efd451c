"""What trueloop knows about each kind of project: its toolchain, its checks, its tests and their harness."""
