"""Tables, sentences and documents that report a fit."""
