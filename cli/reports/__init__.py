"""Turns saved results into tables, plots and pages."""
