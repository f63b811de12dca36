import itertools
import re

import pytest


class Scripted:
    """Answers each kind of request with the next of its replies, over and over."""

    def __init__(self, replies):
        self.prompts = []
        self._replies = {
            key: itertools.cycle([texts] if isinstance(texts, str) else texts) for key, texts in replies.items()
        }

    def __call__(self, prompt):
        self.prompts.append(prompt)
        return next(self._replies.get(self.kind(prompt), iter([""])))

    def count(self, kind):
        return [self.kind(prompt) for prompt in self.prompts].count(kind)

    @staticmethod
    def kind(prompt):
        signs = {
            "tests": "different tests",
            "expansion": "simpler helpers",
            "autofill": "which is not defined",
            "signature": "only the first line",
            "outline": "as an outline",
            "plan": "Do not write code yet",
        }
        return (
            next((kind for kind, sign in signs.items() if sign in prompt), None) or re.findall(r"def (\w+)", prompt)[-1]
        )


@pytest.fixture
def scripted():
    """Makes a model from replies, keyed by a function's name or a kind of request."""
    return lambda **replies: Scripted(replies)
