"""Running a model in this process. It needs torch, so it is imported only when it is used."""
