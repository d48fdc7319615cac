"""From a bag to `metrics.json` and `report.html`."""
