"""Results as text, Markdown, tables and Perfetto traces."""
