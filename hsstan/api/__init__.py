"""What users call and what they get back. Each is a thin face on the layers below."""
