"""The entities that only networks with real scales or uneven formats need."""
