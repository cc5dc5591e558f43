"""/stats: what the runs of workflows have used, from their traces. It starts no agent."""
