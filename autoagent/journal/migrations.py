"""The journal's format, as the steps that build it. Add a step; never change a released one."""

import sqlite3

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE events (
            position INTEGER PRIMARY KEY,
            type TEXT NOT NULL,
            step INTEGER,
            data TEXT NOT NULL,
            checksum INTEGER NOT NULL
        )""",
        "CREATE INDEX events_by_type ON events (type, step)",
        "CREATE TABLE results (position INTEGER PRIMARY KEY, text BLOB NOT NULL)",
        "CREATE TABLE images (call INTEGER PRIMARY KEY, media_type TEXT, data BLOB NOT NULL)",
    ),
    # A reply may hold several calls, of which an older install would run only the first.
    (),
)

# Released journals do not say what a call saw or gave, so its command's name must.
OLD_PAGES = frozenset({"google", "browse_website", "use_browser"})
OLD_HARMLESS = OLD_PAGES | {
    *("download_file", "clone_repository", "remember", "read_result", "search_functions"),
    *("task_complete", "give_up", "do_nothing", "ask_user"),
    *("start_agent", "message_agent", "list_agents", "delete_agent"),
}


def version_of(database: sqlite3.Connection) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    return version


def migrate(database: sqlite3.Connection) -> None:
    """Bring a journal up to date, all at once or not at all."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        for statements in MIGRATIONS[version_of(database) :]:
            for statement in statements:
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
