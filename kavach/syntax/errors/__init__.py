"""What a syntax error knows of its surroundings, and the hints for habits from other languages."""
