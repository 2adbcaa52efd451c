"""The files that describe a task: contracts, Sprint Contracts and feature lists."""
