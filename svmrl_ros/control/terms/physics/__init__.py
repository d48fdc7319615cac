"""The arm's masses, friction and rotors, learned from its motion."""
