"""Stages, their keys, and computing them: what runs inside each asset."""
