"""Failures that whoever runs a command can mend, put as a cause and a fix."""

import errno
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from tempfile import TemporaryFile

import psycopg
from slack_sdk.errors import SlackApiError

from approvals.database import NewerSchema, embedded_postgres
from approvals.jobs import TryLater
from bot.api import SlackRefused
from config.problems import Stop
from config.settings import Settings


def database_of(settings: Settings) -> AbstractContextManager[str]:
    if not settings.database_url:
        data = settings.countersign_data
        try:
            data.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=data).close()
        except OSError as error:
            raise Stop(
                f"The database cannot be kept in {data} ({error.strerror}). "
                "Set COUNTERSIGN_DATA to a folder that you can write to, or set DATABASE_URL."
            ) from None
        return embedded_postgres(data)
    url = settings.database_url.get_secret_value()
    try:
        psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        # Its own message would quote the password.
        raise Stop("DATABASE_URL is not a Postgres address. Write postgresql://user:password@host/database.") from None
    return nullcontext(url)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except psycopg.OperationalError as error:
        raise Stop(f"Postgres cannot be reached. Check DATABASE_URL.\n{error}") from None
    except psycopg.errors.InsufficientPrivilege as error:
        raise Stop(f"The Postgres user must be able to create tables in its database.\n{error}") from None
    except NewerSchema as error:
        raise Stop(str(error)) from None
    except (TryLater, SlackRefused) as error:
        raise Stop(f"Slack did not accept the bot ({error}). Check SLACK_BOT_TOKEN and the network.") from None
    except SlackApiError as error:
        raise Stop(
            f"Slack refused the socket ({error.response.get('error')}). "
            "SLACK_APP_TOKEN must be an app-level token (xapp-…) with connections:write."
        ) from None
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        raise Stop("The port is taken. Stop what is using it, or choose another: PORT=3001") from None
