"""The `intercode` command: arguments and printing only. Commands import their work lazily, to keep `--help` quick."""
