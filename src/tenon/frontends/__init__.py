"""Ways to drive a Session. Each only sends commands and draws events."""
