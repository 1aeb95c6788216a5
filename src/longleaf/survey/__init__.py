"""From a pile's answers to tables, counts and sorted folders."""
