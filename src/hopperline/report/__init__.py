"""The page, the tables and the model card."""
