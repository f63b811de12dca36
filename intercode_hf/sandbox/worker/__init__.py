"""The program inside a sandbox. It arrives over stdin and may use only the standard library."""
