"""The arm: its model, the paths it follows and the plants that simulate it."""
