"""A trained filter as one folder, which is read without any server."""
