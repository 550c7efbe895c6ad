"""Runs the migrations on the connection that whyrec.store.schema hands over, inside its transaction."""

from alembic import context

from whyrec.store.schema import version_table

connection = context.config.attributes["connection"]
context.configure(connection=connection, transactional_ddl=True, version_table=version_table(connection))
context.run_migrations()
