"""The indexes, held to a naive full scan."""
