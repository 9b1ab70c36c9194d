"""The site as people use it: its links, the links it lacks, and what adding them is worth."""
