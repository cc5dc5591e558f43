"""What the tests share: a running Hydra, the people who write to it, and a scripted agent."""
