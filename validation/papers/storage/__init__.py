"""The unsigned draft "Revisiting Database Storage Optimizations on Flash"."""
