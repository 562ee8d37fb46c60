"""Do and Patel, "Join Processing for Flash SSDs: Remembering Past Lessons"."""
