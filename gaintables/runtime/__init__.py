"""The compiled real-time code. It imports nothing from the rest of the package but its errors."""
