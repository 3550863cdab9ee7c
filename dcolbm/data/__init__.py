"""Tables as a fit sees them: lazy counts, their ids and annotations, and what filters leave."""
