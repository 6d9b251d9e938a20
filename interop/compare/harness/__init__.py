"""The machinery under the scenarios. Start at `session.Session`; `verdict` judges what it recorded."""
