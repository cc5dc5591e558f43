"""Creating and migrating the schema. Alembic is imported only when there is work for it."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from hydra_gateway.base.store import backup
from hydra_gateway.base.store.tables import REVISION, metadata

if TYPE_CHECKING:
    from alembic.config import Config

_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def bring_up_to_date(connection: Connection, path: Path) -> None:
    is_new = not inspect(connection).get_table_names()
    found = None if is_new else connection.scalar(select(_version.c.version_num))
    if found == REVISION:
        return
    if found:
        backup.refuse_if_newer(path, found)
        backup.copy(path, backup.backup_path(path.parent, f"before-upgrade-from-{found}"))
    connection.exec_driver_sql("BEGIN")  # The driver would commit each schema change by itself.
    if is_new:
        metadata.create_all(connection, checkfirst=False)
        _version.create(connection)
        connection.execute(_version.insert().values(version_num=REVISION))
    else:
        from alembic.command import upgrade

        upgrade(alembic_config(connection), "head")
    connection.commit()


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "hydra_gateway.base.store:migrations")
    return config
