"""From a cursor and its chunks to a generator's token ids."""
