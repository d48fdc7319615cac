"""What keeps the arm safe: state checks, limits, stops and the handover to the guard."""
