"""The arithmetic of inference: plan from scopes, bind tables, run rows."""
