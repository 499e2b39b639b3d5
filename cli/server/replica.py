"""One running bot: every part, wired together, started in order and stopped in reverse."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import aiohttp
import structlog

from agent.absent import NoAgent
from bot.delivery.card_links import link_to_card
from bot.delivery.file_copies import FileCopies
from bot.delivery.jobs import Deliveries
from bot.delivery.sender import MessageSender
from bot.delivery.working_indicator import WorkingIndicator
from bot.listeners.app import create_app
from bot.listeners.buttons import Buttons
from bot.listeners.commands import Commands
from bot.listeners.files import listen_for_files
from bot.listeners.home import Home
from bot.listeners.messages import Messages
from bot.listeners.remarks import Remarks
from bot.listeners.stop import listen_for_stop
from bot.slack.api import TIMEOUT_SECONDS, SlackApi
from bot.slack.directory import SlackDirectory, Workspace
from bot.slack.files import SlackFiles
from bot.slack.socket_mode import open_socket
from cli.server import memory, outage_news
from cli.server.agent_watch import AgentWatch, LoadedAgent
from cli.server.health import Health
from cli.server.http import serve_web
from cli.server.langgraph_setup import set_up_langgraph
from cli.server.policy_watch import PolicyWatch
from cli.server.ticks import ticking
from countersign.calls.autonomy import AutonomyTracker
from countersign.calls.definitions import DefinitionWatch
from countersign.calls.executor import Executor
from countersign.calls.grants import cover_waiting_calls, end_changed_grants
from countersign.calls.intake import Intake
from countersign.conversations import stop_watch
from countersign.db.budget import Budget
from countersign.db.clock import Clock
from countersign.db.database import Database
from countersign.db.locks import Locks
from countersign.jobs.workers import Handler, Workers
from countersign.ledger import delegation, outbox
from countersign.ledger.ledger import Ledger
from countersign.masking.detector import Detector
from countersign.records.seal import sealer as sealing
from countersign.settings.environment import Settings
from countersign.settings.signing_key import signing_key
from countersign.tools.oauth.store import LoginStore
from countersign.tools.servers import ToolServers
from escalation.context import LevelContext
from escalation.email import Mailer
from escalation.on_call import LOOK_EVERY, OnCall
from escalation.pagerduty import Pager
from escalation.people_watch import PeopleWatch
from escalation.schedules import read_shift
from escalation.sweep import SWEEP_EVERY, Sweep
from gateway.app import Gateway

if TYPE_CHECKING:
    from agent.agent import Agent

log = structlog.get_logger()

THREADS = 256  # twice the model calls that may be in flight


@dataclass(frozen=True)
class Setup:
    settings: Settings
    database_url: str
    folder: Path  # with policy.yaml and agent.yaml
    agent: LoadedAgent
    clock: Clock
    logins: LoginStore | None = None  # if they are not in that database


@dataclass(frozen=True)
class Replica:
    ledger: Ledger
    sweep: Sweep
    people: PeopleWatch
    definitions: DefinitionWatch
    intake: Intake
    tracker: AutonomyTracker
    workers: Workers
    url: str
    gateway: Gateway
    on_call: OnCall
    sealer: sealing.Sealer


@asynccontextmanager
async def start_replica(setup: Setup) -> AsyncIterator[Replica]:
    settings, config = setup.settings, setup.agent.config
    # Bedrock's calls and the saver's serializing share this pool, and its default size is a handful.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
    async with AsyncExitStack() as stack:
        timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        http = await stack.enter_async_context(aiohttp.ClientSession(timeout=timeout))
        assert settings.slack_bot_token
        api = SlackApi(settings.slack_bot_token.get_secret_value(), settings.slack_api_url, http)
        workspace = await Workspace.of(api)

        logins = setup.logins or LoginStore(setup.database_url, settings)
        servers = ToolServers(config.mcp_servers, config.caller_tools, logins)
        stack.push_async_callback(servers.stop)
        servers_started = asyncio.create_task(servers.start())
        database = await stack.enter_async_context(Database(setup.database_url, Budget(settings.database_connections)))
        api.pacer.database = database
        await set_up_langgraph(database, has_model=bool(setup.agent.models[0]))
        locks = Locks(database)
        stack.push_async_callback(locks.close)
        await locks.open()

        on_call = OnCall(database, setup.clock, partial(read_shift, http, settings))
        stack.push_async_callback(on_call.stop)
        directory = SlackDirectory(api, workspace, setup.clock, on_call.emails)
        ledger = Ledger(database, directory, setup.clock, config.clients, config.personal_tokens)
        tracker = AutonomyTracker(ledger, servers, config.character)
        intake = Intake(ledger, servers, tracker)
        definitions = DefinitionWatch(ledger, servers)
        executor = Executor(ledger, locks, intake, servers, definitions)
        stack.push_async_callback(executor.stop)
        working = WorkingIndicator(database, api)
        stack.push_async_callback(working.stop)
        stops = stop_watch.StopWatch(database)
        files = SlackFiles(api, http)
        level_context = LevelContext(database, ledger.directory, config.guards)

        def build(loaded: LoadedAgent) -> "Agent | NoAgent":
            model, judge = loaded.models
            if not model:
                return NoAgent(ledger, locks, executor)
            from agent.agent import Agent
            from agent.middleware import middleware_for

            middleware = middleware_for(loaded.config, model, judge, intake, executor)
            return Agent(model, middleware, loaded.config.guards, ledger, locks, working.during, stops, files)

        agent = build(setup.agent)

        async def adopt(loaded: LoadedAgent) -> None:
            nonlocal agent
            new = loaded.config
            ledger.clients, ledger.personal_tokens = new.clients, new.personal_tokens  # first: servers can be slow
            await servers.reconfigure(new.mcp_servers, new.caller_tools)
            if isinstance(agent, NoAgent):
                await set_up_langgraph(database, has_model=bool(loaded.models[0]))
            agent, tracker.character, level_context.detector = build(loaded), new.character, Detector(new.guards)

        async def reload() -> None:
            """In this order, so that a policy that is saved with a new server meets its tools."""
            await agent_watch.look()
            await policy_watch.look()

        home = Home(api, ledger, locks, servers)
        sender = MessageSender(api, directory, workspace)
        deliveries = Deliveries(
            ledger, locks, sender, servers, level_context.sections_for, lambda: level_context.detector, home.follow
        )
        link_to = partial(link_to_card, database, workspace)
        await servers_started
        policy_watch = PolicyWatch(setup.folder / "policy.yaml", ledger, servers, settings)
        agent_watch = AgentWatch(setup.folder / "agent.yaml", setup.agent, adopt, database)
        await policy_watch.start()
        await agent_watch.start()
        await definitions.start()
        await delegation.refresh(ledger)
        await on_call.look(ledger)

        handlers: dict[str, Handler] = {
            "advance": lambda conversation: agent.advance(conversation),
            "execute": executor.execute,
            "recheck": intake.check_pins,
            "cover": partial(cover_waiting_calls, ledger),
            "show": deliveries.sync_cards,
            "speak": deliveries.send_outbox,
            "propose": deliveries.sync_promotion,
            "define": deliveries.sync_definition,
            "home": home.publish,
            "copy_files": FileCopies(ledger, directory, files).send,
            "email": Mailer(settings, ledger, locks, level_context, link_to).send,
            "page": Pager(settings, ledger, locks, http, link_to).sync,
        }
        on_failing = partial(outbox.tell_of_failing_job, database)
        workers = Workers(database, handlers, on_failing, settings.shutdown_grace_seconds)
        sweep = Sweep(ledger)
        people = PeopleWatch(ledger, sweep, directory.read_afresh)
        stack.push_async_callback(people.stop)
        sealer = sealing.Sealer(database, setup.clock, signing_key(settings.audit_signing_key))
        schedule = (
            (sweep.run, SWEEP_EVERY),
            (memory.Memory().give_back, memory.GIVE_BACK_EVERY),
            (reload, 0.25),
            (stops.look, stop_watch.LOOK_EVERY),
            (definitions.look, 1),
            (workers.rescue, 1),
            (sealer.look, sealing.LOOK_EVERY),
            (tracker.review, 5),
            (people.run, 5),
            (partial(on_call.look, ledger), LOOK_EVERY),
            (partial(end_changed_grants, ledger, servers), 5),
            (outage_news.OutageNews(database, setup.clock, servers).look, outage_news.LOOK_EVERY),
            (partial(delegation.refresh, ledger), 2),
        )
        await stack.enter_async_context(ticking(schedule))
        await workers.start()
        stack.push_async_callback(workers.stop)

        is_http = settings.slack_app_token is None
        secret = settings.slack_signing_secret
        app = create_app(api, workspace, secret.get_secret_value() if secret and is_http else None)
        Messages(api, ledger, directory, workspace.bot_user_id).register(app)
        listen_for_stop(app, api, ledger)
        Buttons(api, ledger, intake, tracker).register(app)
        Remarks(api, ledger).register(app)
        Commands(ledger, servers).register(app)
        home.register(app)
        listen_for_files(app, api, ledger)
        health = Health(ledger, locks, workers, sweep)
        gateway = Gateway(ledger, locks, intake, executor, settings.allowed_hosts)
        await stack.enter_async_context(database.listener.running())
        await stack.enter_async_context(gateway.running())
        web = serve_web(settings, health, app if is_http else None, gateway)
        url = await stack.enter_async_context(web)
        if settings.slack_app_token:
            health.socket = await stack.enter_async_context(
                open_socket(app, settings.slack_app_token.get_secret_value())
            )
        log.info("ready", url=url, tools=len(servers.specs))
        yield Replica(ledger, sweep, people, definitions, intake, tracker, workers, url, gateway, on_call, sealer)
