"""The HDF5 container, the shipped files, and writes that replace a file whole or not at all."""
