"""Writing an experiment's data set for others. `sources/exported.py` reads it back."""
