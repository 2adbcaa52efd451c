"""A loop on one contract. `running.py` starts and resumes it, and `contracts/loop/policy.py` judges its rounds."""
