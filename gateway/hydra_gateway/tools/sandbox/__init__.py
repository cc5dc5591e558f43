"""Running commands where they can touch only what is their own."""
