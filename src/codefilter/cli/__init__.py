"""The command line: thin commands over the functions in `codefilter.api`."""
