"""A whole network as plain C99. Others call `files.c_model_files`."""
