"""The notes that the missions of a campaign share."""

from sqlalchemy import Column, Index, Integer, Text

from hydra_gateway.store.tables.columns import numbered, required

campaign_notes = numbered(
    "campaign_notes",
    required("campaign", Text),
    Column("run_id", Integer),  # None for a note that an owner wrote.
    required("text", Text),
    Index("campaign_notes_by_campaign", "campaign", "id"),
)
