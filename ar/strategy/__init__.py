"""What to try next. Values and a seeded `Random` go in, values come out."""
