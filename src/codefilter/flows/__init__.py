"""Prefect flows: the only code that imports Prefect. Enter `flows.server.prefect_api` before importing the others."""
