"""Claude Code's plugins and marketplaces.

marketplace  a catalogue of plugins, and where each one comes from
manifest     what a plugin's folder holds
review       what it would run, for the user to see first
installed    the plugins under Tenon's home, as the features load them
"""
