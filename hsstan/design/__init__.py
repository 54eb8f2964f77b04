"""From a table and a formula to arrays and labels, by a recipe that replays on new rows."""
