"""GnuCOBOL, in the sandbox."""
