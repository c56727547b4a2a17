"""One module per wire format. Each encodes a repaired history and reads a stream into a Draft."""
