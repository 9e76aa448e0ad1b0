"""Running a study: tasks, stored work and the results table."""
