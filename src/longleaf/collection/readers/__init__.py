"""Reading folders, tables and exports into a `Collection`.

Start at `read`. A folder goes to `folders`. A table goes through `sheet_formats` and `sheets`, which find its header
and rows, and then through `rows`, which calls on the other modules for each kind of column.
"""
