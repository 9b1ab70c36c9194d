"""Reading and converting what earlier versions stored."""
