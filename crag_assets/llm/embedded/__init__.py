"""Models that run on this machine: their files, the chat server and the text encoder."""
