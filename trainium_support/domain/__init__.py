"""Plain values and rules. Nothing here reads the network or a user's files."""
