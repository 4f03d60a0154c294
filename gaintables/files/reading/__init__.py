"""From any input to a `Source` of sample blocks. `opening` picks the reader."""
