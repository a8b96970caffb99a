from model_fixtures import chat_server, isolated_cache, reference_photos, session_cache_directory  # noqa: F401
