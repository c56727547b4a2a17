"""Models: one module per wire format, one transport, and the wrappers around a Model."""
