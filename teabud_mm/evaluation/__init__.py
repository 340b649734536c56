"""Scores under two named protocols, and their pictures."""
