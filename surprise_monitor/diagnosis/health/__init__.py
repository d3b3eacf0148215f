"""Read each part's health off the checks, with intervals."""
