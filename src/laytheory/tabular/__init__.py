"""Reading and writing of tables.

`loader` opens any file or DataFrame as a `TableSource`. `reader` converts sources to tidy
`Ratings`, and `writer` saves a table in the format of its file extension.
"""
