"""The story reader: cleaning English text, and reading emotions and appraisals from it."""
