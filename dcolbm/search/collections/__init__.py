"""Collections: tables that share block parameters, and the partition of tables into groups."""
