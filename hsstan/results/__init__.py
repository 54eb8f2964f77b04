"""From draws to summaries, predictions, text and files."""
