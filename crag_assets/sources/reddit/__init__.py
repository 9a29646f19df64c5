"""From Reddit dumps to dialogue turns."""
