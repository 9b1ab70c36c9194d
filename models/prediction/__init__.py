"""Sequential association rules, after Frías-Martínez and Karamcheti."""
