"""Real camera footage: frames as a model's past, and recorded drives as training clips."""
