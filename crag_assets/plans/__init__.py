"""Turns an experiment's settings into stages."""
