"""From standardised arrays to posterior draws."""
