"""Chat on an owner's GitHub Copilot subscription."""
