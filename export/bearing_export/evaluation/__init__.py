"""Scores a recipe as the gateway would run it, on bearings that had no part in fitting it."""
