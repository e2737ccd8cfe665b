"""What users read: terminal tables, JSON documents and self-contained HTML pages."""
