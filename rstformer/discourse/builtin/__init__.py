"""The parser that ships with the package. docs/parser.md is its model card."""
