"""What each candidate does to the generator's likelihood of the true code, and whether those labels can be trusted."""
