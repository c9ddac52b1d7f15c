"""What is timed. Each module has the contenders of some jobs, and the checks of their answers."""
