"""Number formats: what a code means, and how real numbers become codes."""
