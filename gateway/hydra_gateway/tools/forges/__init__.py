"""Issues, pull requests and their checks, on GitHub and on Gitea or Forgejo."""
