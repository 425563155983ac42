"""The formula grammar, shipped as package data."""
