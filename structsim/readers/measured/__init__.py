"""Measured recordings, as loggers, phones, spreadsheets and agencies save them."""
