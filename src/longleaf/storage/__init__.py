"""Files on disk: the cache, ZIP files, and the rule for what a command may replace."""
