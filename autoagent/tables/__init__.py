"""SQL over the workspace's CSV files and sheets, read as their owner reads them.

`access` is the way in. It checks the files, and has `jobs` done in a worker under limits.
"""
