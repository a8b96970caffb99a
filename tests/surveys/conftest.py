from model_fixtures import chat_server, isolated_cache, session_cache_directory  # noqa: F401
