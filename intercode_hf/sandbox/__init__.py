"""Where untrusted commands run: one long-lived worker in a container or under bubblewrap."""
