"""Text from users and models, made fit to store."""


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def valid_unicode(text: str) -> str:
    """Lone surrogates become "?", since they can be neither tokenized, sent nor saved as UTF-8."""
    return text.encode(errors="replace").decode()
