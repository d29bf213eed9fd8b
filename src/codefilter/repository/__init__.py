"""A working copy: which files count, their text, and what may leave the machine."""
