"""Where the arm should be: waypoints, splines, CSV files and planning."""
