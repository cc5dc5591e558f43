"""Pull requests and their checks, through GitHub's REST API."""
