"""The jobs that Python, and the command through it, can ask for."""
