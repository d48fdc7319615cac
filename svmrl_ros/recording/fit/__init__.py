"""`svmrl fit` and its files, and what a report shows of a learned arm."""
