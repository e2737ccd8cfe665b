"""Speed against the alternatives, side by side, and how it scales."""
