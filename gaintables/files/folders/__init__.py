"""Enhancing a tree of files. `running` plans it, and hands each file's `job` to a worker."""
