"""Scores the generations that generate_only.py once made. It needs no model."""

from pathlib import Path

from intercode_hf import test_intercode

summary = test_intercode("results.json", Path(__file__).with_name("generations"))
print(f"Success Rate: {summary['success_rate']:.0%} of {summary['scored']} episodes. The details are in results.json.")
