"""The two pages that run in a browser, `field` and `review`, and their server."""
