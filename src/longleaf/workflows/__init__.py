"""What each command does, from its inputs to its files. `longleaf` exports these functions."""
