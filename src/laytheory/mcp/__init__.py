"""A Model Context Protocol server that exposes inference and scenes as tools."""
