"""Running a grid of trainings, and the report on it."""
