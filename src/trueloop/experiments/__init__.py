"""Running a version of the tests on a version of the code, in a clean copy."""
