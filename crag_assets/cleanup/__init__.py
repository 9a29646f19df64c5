"""What `crag gc` removes."""
