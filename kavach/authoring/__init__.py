"""Help in writing programs: the language server, reference pages, highlighting and the project template."""
