"""One module for each operation. docs/python.md says how to add one."""
