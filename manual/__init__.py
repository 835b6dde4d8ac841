"""What turns docs/ into a site: the hooks that mkdocs.yml names, and the runner of the tutorials."""
