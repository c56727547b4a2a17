"""The vocabulary of Tenon, and the loop. Nothing here does I/O."""
