"""What every other group stands on: the store, settings, child processes and errors."""
