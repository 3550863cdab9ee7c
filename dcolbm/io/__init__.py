"""Readers and writers of users' files. They know nothing of the model."""
