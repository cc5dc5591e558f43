"""/mission: a supervisor that splits a goal among squads, and records one decision."""
