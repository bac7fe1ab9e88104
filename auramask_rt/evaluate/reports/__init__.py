"""Results as JSON, tables, plots and HTML pages."""
