"""Config, the Session, the command registry and the Extension API."""
