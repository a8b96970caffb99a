"""The client for chat endpoints, and the parsing of their replies."""
