"""Java projects, built with Maven."""
