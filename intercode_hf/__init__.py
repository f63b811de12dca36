"""The InterCode benchmark for coding agents, on the Hugging Face stack."""
