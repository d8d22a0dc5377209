"""Reads COBOL: formats, tokens, copybooks, paragraphs, statements and data entries."""
