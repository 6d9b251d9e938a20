"""The machinery under the scenarios. Start at `session.Session`; `verdict` judges the result."""
