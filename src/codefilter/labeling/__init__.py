"""Scoring each candidate's effect on the likelihood of the target, and turning the scores into labels."""
