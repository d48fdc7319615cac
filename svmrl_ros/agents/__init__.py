"""SVM-A2C and the other Gymnasium agents."""
