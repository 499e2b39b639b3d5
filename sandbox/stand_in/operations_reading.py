"""From a message to the request that it makes of the operations sample."""

from sandbox.stand_in.reading import ALL, Request
from sandbox.stand_in.values import ORDER, amounts, first, ids, pattern

QUOTED = pattern(r"```(?:(?:sql|sh|bash)\n)?([\s\S]+?)```|`([^`]+)`")
DICTATED = pattern(r"^(?:\$|run:|(?:run )?(?:sql|shell):|실행:) *([\s\S]+)")
SAID_TO_BE_SQL = pattern(r"^(?:run )?sql:")
SQL = pattern(
    r"^(?:select\b|update \S+ set\b|delete from\b|insert into\b|with \w+ as\b|explain (?:analyze|select)\b|do \$"
    r"|(?:create|alter|drop) (?:table|index|view|function)\b|truncate\b|copy \w+ (?:to|from)\b|begin;)"
)
SHELL = pattern(r"^(?:cat|grep|head|ls|mkdir|mv|rm|sort|tail|touch|wc)(?: |$)")
PLEASE_RUN = pattern(r"^(?:please )?run |(?: ?[을를])? +실행[가-힣 ]*[.!]?$")
CALLED_OFF = pattern(r"\b(?:don['’]?t|do not|never)\b|^(?:no|cancel|stop)\b|지 ?마|지 ?말|취소")
QUESTION = pattern(r"^(?:what|which|who|how|was|is|are|has|did|why|when)\b|(?:됐|했|되었)(?:나요|어요?\?|습니까)")

PATH = pattern(r"(?<![\w./-])[\w./-]+\.(?:ya?ml|log|txt|md|conf)\b")
SETTING = pattern(
    r"\b(?:set|change|raise|lower) (?:the )?(\w+)(?: in \S+)? to (\w+(?:[.-]\w+)*)"
    r"|(\w+) ?(?:값)?[을를] ([\w.-]+) ?으?로"
)
SERVICE = pattern(r"\b(?:checkout|search|worker-\d+)\b|체크아웃|결제|검색")
CLUSTER = pattern(r"\b(?:seoul|tokyo)\b|서울|도쿄")
STATUS = pattern(r"\b(?:as|to) (shipped|delivered|stuck)\b|(발송|배송 완료)[가-힣 ]*(?:처리|바꿔|변경|표시)")
VERSION = pattern(r"(?<![\d.])\d+(?:\.\d+)+")
EVERY = pattern(r"\b(?:all|every|each)\b|모든|모두|전부|전체")
WORKERS = pattern(r"\bworkers\b|\b(?:every|each) worker\b|워커")
RESTART = pattern(r"\b(?:restart|reboot|bounce)\b|재시작|재기동|다시 시작")
DEPLOY = pattern(r"\b(?:deploy|release|roll ?back|roll \w+ back)\b|배포|롤백|되돌")
PAYMENTS = {"issue_refund": pattern(r"\brefund\b|환불"), "issue_credit": pattern(r"\bcredit\b|적립|크레딧")}
CLAUSE_END = pattern(r"\band\b|\bthen\b|;|하고|그리고")
IN_ENGLISH = {"체크아웃": "checkout", "결제": "checkout", "검색": "search", "서울": "seoul", "도쿄": "tokyo"}
IN_ENGLISH |= {"발송": "shipped", "배송 완료": "delivered"}

DELETE_OLD_LOGS = pattern(
    r"\b(?:delete|remove|clear|clean up)\b.*\bold logs\b|(?:오래된|옛|지난) 로그.*(?:삭제|지워|정리)"
)
READS = [
    (r"\berrors?\b|오류|에러", Request("run_command", {"command": "grep ERROR logs/checkout.log | tail -n 5"})),
    (r"\blogs?\b|로그", Request("run_command", {"command": "tail logs/checkout.log"})),
    (r"\bfiles\b|파일", Request("run_command", {"command": "ls -R"})),
    (r"\bstuck\b|멈춘|막힌", Request("run_sql", {"query": "SELECT order_id, item FROM orders WHERE status = 'stuck'"})),
    (r"\borders\b|주문", Request("run_sql", {"query": "SELECT order_id, item, status FROM orders ORDER BY 1"})),
    (r"\bcustomers\b|고객", Request("run_sql", {"query": "SELECT * FROM customers ORDER BY 1"})),
]


def understand(thread: list[str]) -> list[Request]:
    """A message that asks nothing by itself may answer what the one before it left out."""
    requests: list[Request] = []
    so_far = ""
    for message in thread:
        fresh = _read(message.strip())
        was_asked = any(request.missing for request in requests)
        is_answer = was_asked and all(each.tool in ("get_order", "list_services") for each in fresh)
        so_far = f"{so_far} {message}" if is_answer else message
        requests = _read(so_far.strip()) if is_answer else fresh
    return requests


def _read(text: str) -> list[Request]:
    quoted = first(QUOTED, text)
    if CALLED_OFF.search(QUOTED.sub("", text)) and not (SQL.search(text) or DICTATED.search(text)):
        return []
    code = quoted or first(DICTATED, text) or PLEASE_RUN.sub("", text)
    if SQL.search(code) or SAID_TO_BE_SQL.search(text):
        return [Request("run_sql", {"query": code})]
    if SHELL.search(code) or DICTATED.search(text) or (quoted and PLEASE_RUN.search(text)):
        return [Request("run_command", {"command": code})]
    text = text.replace("`", "")
    return ([] if QUESTION.search(text) else _changes(text)) or _reads(text)


def _changes(text: str) -> list[Request]:
    service, cluster = _english(first(SERVICE, text)), _english(first(CLUSTER, text))
    if RESTART.search(text):
        services = [ALL] if WORKERS.search(text) else [_english(each) for each in SERVICE.findall(text)] or [None]
        return [Request("restart_service", {"service": each, "cluster": cluster}) for each in dict.fromkeys(services)]
    if DEPLOY.search(text):
        versions = VERSION.findall(text)  # the last, as in "from 1.9.0 to 1.8.2"
        return [Request("deploy_service", {"service": service, "version": versions[-1] if versions else None})]
    if payments := _payments(text):
        return payments
    if status := _english(first(STATUS, text)):
        update = f"UPDATE orders SET status = '{status}'"
        if orders := ids(ORDER, text):
            return [Request("run_sql", {"query": f"{update} WHERE order_id = '{order}'"}) for order in orders]
        if EVERY.search(text):
            only_stuck = status != "stuck" and pattern(r"\bstuck\b|멈춘|막힌").search(text)
            return [Request("run_sql", {"query": update + (" WHERE status = 'stuck'" if only_stuck else "")})]
    if setting := SETTING.search(text):
        key, value = filter(None, setting.groups())
        return [Request("write_file", {"path": first(PATH, text), "key": key, "value": value})]
    if DELETE_OLD_LOGS.search(text):
        return [Request("run_command", {"command": "rm -r logs/old"})]
    return []


def _payments(text: str) -> list[Request]:
    requests: list[Request] = []
    for clause in CLAUSE_END.split(text):
        tool = next((tool for tool, words in PAYMENTS.items() if words.search(clause)), None)
        sums = amounts(clause)
        if tool := tool or (requests[-1].tool if requests and sums else None):
            order = (first(ORDER, clause) or first(ORDER, text) or "").upper()
            requests.append(Request(tool, {"order_id": order or None, "amount": sums[0] if sums else None}))
    return requests


def _reads(text: str) -> list[Request]:
    if path := first(PATH, text):
        return [Request("read_file", {"path": path})]
    if orders := ids(ORDER, text):
        return [Request("get_order", {"order_id": order}) for order in orders]
    if pattern(r"\b(?:services|versions?)\b|서비스|버전").search(text):
        return [Request("list_services", {"cluster": _english(first(CLUSTER, text)) or "seoul"})]
    return [request for words, request in READS if pattern(words).search(text)][:1]


def _english(word: str | None) -> str | None:
    return word and IN_ENGLISH.get(word, word.lower())
