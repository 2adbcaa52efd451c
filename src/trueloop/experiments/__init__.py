"""Running tests on a version of the code, in a clean copy. Nothing here knows of contracts or verdicts.

A `Scenario` says what to run, a `Runner` carries it out, and an `Outcome` says what happened.
"""
