"""Prints `intercode.config` as quoted shell exports, for the launcher."""

import os
import shlex
import sys

from intercode_hf.errors import InterCodeError
from intercode_hf.settings import config_file

if __name__ == "__main__":
    try:
        for name, value in config_file().items():
            if not os.environ.get(name):
                print(f"export {name}={shlex.quote(value)}")
    except InterCodeError as error:
        sys.exit(f"Error: {error}")
