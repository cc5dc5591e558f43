"""Seeing and operating a desktop. It knows nothing of chat."""
