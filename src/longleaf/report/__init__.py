"""Reports: single HTML files that need no network. Import each from its module: only some need PyTorch."""
