"""Heffner and FeldmanHall (2022): responses to ultimatum offers, and their valence."""
