"""How many requests carried an image, for each local day."""

from sqlalchemy import Column, Integer, Table, Text

from hydra_gateway.store.tables.columns import metadata, required

vision_days = Table(
    "vision_days",
    metadata,
    Column("day", Text, primary_key=True),
    required("used", Integer),
)
