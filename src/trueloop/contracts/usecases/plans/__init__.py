"""A plan: a loop for each of many features, every one starting from the finished work before it."""
