"""Scoring enhancement systems on speech whose clean version is known."""
