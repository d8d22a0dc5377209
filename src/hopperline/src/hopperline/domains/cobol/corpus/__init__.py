"""From files to COBOL documents."""
