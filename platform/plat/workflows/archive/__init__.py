"""Many files to many files, resumably."""
