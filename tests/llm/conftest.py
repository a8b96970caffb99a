from model_fixtures import chat_server, isolated_cache, llama_server_path, session_cache_directory  # noqa: F401
