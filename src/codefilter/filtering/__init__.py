"""The admission loop, and the judges that it asks."""
