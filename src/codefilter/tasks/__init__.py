"""Completion tasks: a cursor in a real file, and the code that belongs there."""
