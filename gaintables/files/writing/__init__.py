"""From sample blocks to an output that is like its input. `outputs` picks the writer."""
