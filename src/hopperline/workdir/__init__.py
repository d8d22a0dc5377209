"""The work folder: its layout, atomic writes, receipts, locks, and whether a stage is out of date."""
