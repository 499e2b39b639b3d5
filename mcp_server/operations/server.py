"""`countersign-mcp --sample operations`: the tools of a made-up shop's operations team."""

import json
from collections.abc import Callable
from typing import Annotated, Any, Literal

from mcp.server.fastmcp import FastMCP
from mcp.server.fastmcp.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from mcp_server.database import location
from mcp_server.operations import shell
from mcp_server.operations.database import Role, Shop
from mcp_server.operations.folder import Folder

MOST_ROWS = 50

Cluster = Annotated[Literal["seoul", "tokyo"], Field(description="The cluster")]
ServiceName = Annotated[str, Field(description="Such as checkout or worker-1", pattern=r"^[a-z][a-z0-9-]{0,40}$")]
OrderId = Annotated[str, Field(title="Order", description="An order id, such as C101", pattern=r"^C[0-9]{3,}$")]
Amount = Annotated[int, Field(description="Whole KRW", ge=1, le=100_000_000)]
FilePath = Annotated[str, Field(description="Such as config/checkout.yaml", min_length=1, max_length=200)]


class Order(BaseModel):
    order_id: str
    customer_id: str
    customer: str
    item: str
    status: str
    total: int
    refunded: int


home = location().with_name("sample-operations")
shop, folder = Shop(home / "postgres"), Folder(home / "files")
operations = FastMCP("Sample operations", log_level="CRITICAL")


def lookup(tool: Callable[..., object]) -> None:
    hints = ToolAnnotations(readOnlyHint=True, idempotentHint=True, openWorldHint=False)
    operations.add_tool(tool, annotations=hints, structured_output=tool.__annotations__["return"] is not str)


def write(tool: Callable[..., object]) -> None:
    operations.add_tool(tool, annotations=ToolAnnotations(readOnlyHint=False, openWorldHint=False))


@write
def run_sql(query: Annotated[str, Field(description="PostgreSQL", min_length=1, max_length=10_000)]) -> dict[str, Any]:
    """Run SQL in one transaction, and get the last statement's rows. The tables: customers, orders and services."""
    with shop.connect(_role_of_this_call()) as connection:
        cursor = connection.execute(query)
        while cursor.nextset():
            pass
        rows = cursor.fetchmany(MOST_ROWS) if cursor.description else []
        return {"status": cursor.statusmessage, "rows": json.loads(json.dumps(rows, default=str))}


@write
def run_command(
    command: Annotated[str, Field(description="Such as: grep ERROR logs/checkout.log", min_length=1, max_length=2000)],
) -> dict[str, Any]:
    """Run cat, grep, head, ls, mkdir, mv, rm, sort, tail, touch or wc in the shop's folder. Nothing is expanded."""
    exit_code, output = shell.run(command, folder)
    return {"exit_code": exit_code, "output": output}


@lookup
def read_file(path: FilePath) -> str:
    """Get the text of a file in the shop's folder."""
    return folder.read(path)


@write
def write_file(
    path: FilePath, content: Annotated[str, Field(description="All of the new text", max_length=100_000)]
) -> dict[str, Any]:
    """Create or replace a file in the shop's folder."""
    folder.write(path, content)
    return {"path": path, "lines": len(content.splitlines())}


@lookup
def list_services(cluster: Cluster) -> dict[str, Any]:
    """List a cluster's services, with their versions."""
    with shop.connect("reader") as connection:
        found = connection.execute("SELECT * FROM services WHERE cluster = %s ORDER BY service", [cluster])
        return {"services": found.fetchall()}


@write
def restart_service(cluster: Cluster, service: ServiceName) -> dict[str, Any]:
    """Restart one service in one cluster."""
    sql = "UPDATE services SET restarts = restarts + 1 WHERE cluster = %s AND service = %s RETURNING *"
    return _one("writer", sql, [cluster, service], f"There is no service {service} in {cluster}.")


@write
def deploy_service(
    service: ServiceName, version: Annotated[str, Field(description="Such as 1.8.2", pattern=r"^[0-9]+(\.[0-9]+)+$")]
) -> dict[str, Any]:
    """Put a version of a service on every cluster. An earlier version rolls it back."""
    sql = "UPDATE services SET version = %s WHERE service = %s RETURNING service, version"
    return _one("writer", sql, [version, service], f"There is no service {service}.")


@lookup
def get_order(order_id: OrderId) -> Order:
    """Get an order, with its customer. Amounts are in KRW."""
    sql = "SELECT orders.*, name AS customer FROM orders JOIN customers USING (customer_id) WHERE order_id = %s"
    return Order(**_one("reader", sql, [order_id], f"There is no order {order_id}."))


@write
def issue_refund(order_id: OrderId, amount: Amount) -> dict[str, Any]:
    """Pay part or all of an order back to its customer."""
    sql = (
        "UPDATE orders SET refunded = refunded + %s WHERE order_id = %s AND total - refunded >= %s "
        "RETURNING order_id, total - refunded AS left"
    )
    otherwise = f"There is no order {order_id} with {amount:,} KRW left to refund."
    return _one("writer", sql, [amount, order_id, amount], otherwise) | {"amount": amount}


@write
def issue_credit(order_id: OrderId, amount: Amount) -> dict[str, Any]:
    """Give an order's customer credit to spend in the shop."""
    sql = (
        "UPDATE customers SET credit = credit + %s FROM orders "
        "WHERE order_id = %s AND orders.customer_id = customers.customer_id RETURNING name AS customer, credit"
    )
    return _one("writer", sql, [amount, order_id], f"There is no order {order_id}.") | {"amount": amount}


def _role_of_this_call() -> Role:
    """A statement that nobody answered for changes no table, even if the policy's parser took it for a read."""
    meta = operations.get_context().request_context.meta
    is_answered_for = any(getattr(meta, f"countersign/{key}", None) for key in ("approvers", "break_glass"))
    return "writer" if is_answered_for else "reader"


def _one(role: Role, sql: str, values: list[object], otherwise: str) -> dict[str, Any]:
    with shop.connect(role) as connection:
        if not (row := connection.execute(sql, values).fetchone()):
            raise ToolError(otherwise)
        return row
