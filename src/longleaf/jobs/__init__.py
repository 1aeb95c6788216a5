"""Each command's whole job, from its inputs to its files. `longleaf` exports their functions."""
