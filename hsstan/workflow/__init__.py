"""What follows a fit: validation, comparison and variable selection."""
