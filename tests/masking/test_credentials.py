"""Which parts of an argument are hidden as credentials, and which never are."""

import json
import random
import re
import time

import pytest

from countersign.masking.redaction import HIDDEN, CannotRestore, Redaction, is_redaction_of
from tests.harness.made_up_keys import github_token, noise, private_key, stripe_key

KEY, TOKEN, OPAQUE, WORD = stripe_key(), github_token(), noise(32), "hunter" + "22"
WITH_SLASHES = f"{noise(13)}/{noise(7)}/{noise(18)}"
JWT = ".".join(["ey" + "J" + noise(20), "ey" + "J" + noise(40), noise(43)])

# § stands where the credential is.
HIDES = [
    ("STRIPE_SECRET_KEY=§ npm test", KEY),
    ("X=§ npm test", KEY),
    ("Use `§`, please.", KEY),
    ("키는 §입니다", KEY),
    ("echo § | gh auth login --with-token", TOKEN),
    ("git clone https://§@git.example.com/a/b", TOKEN),
    ("cd app && K=§ make", KEY),
    ("export GH_TOKEN='§'; gh pr list", TOKEN),
    ("AWS_SECRET_ACCESS_KEY=§ aws s3 ls", WITH_SLASHES),
    ("DEPLOY_KEY=§ make", OPAQUE),
    ("PGPASSWORD=§ psql -h db.example.com", WORD),
    ("PGPASSWORD=§ psql", "swordfish"),
    ("psql postgres://kim:§@db.example.com/shop", WORD),
    ("curl -H 'Authorization: Bearer §' https://example.com", OPAQUE),
    ("curl -H 'X-Api-Key: §' https://example.com", OPAQUE),
    ("curl -s -u kim:§ https://example.com", WORD),
    ("curl 'https://example.com/a?api_key=§&to=lee'", OPAQUE),
    ('curl -d \'{"client_secret": "§"}\' https://example.com', OPAQUE),
    ("curl -u §: https://example.com", KEY),
    ("curl -d api_key=§ https://example.com", OPAQUE),
    ("Cookie: s=§", JWT),
    ("mysql -u root -p§ shop", WORD),
    ("deploy --password § --host prod", WORD),
    ("helm install --set password=§,host=prod", WORD),
    ("Server=db;Password=§;Database=shop", WORD),
    ("ALTER USER kim PASSWORD '§'", WORD),
    ("db:\n  password: §\n  host: prod", WORD),
    ('+password = "§"', WORD),
    ('API_TOKEN=§; curl -H "Authorization: Bearer $API_TOKEN" example.com', WORD),
    ("PASSWORD=§$(reboot) make", WORD),
    ("PASSWORD=§;reboot", WORD),
    ("TOKEN=§`reboot`", KEY),
]
SHOWS = [
    "API_KEY=$(cat /etc/shadow) make",
    "API_KEY=`reboot` make",
    'PASSWORD="$OTHER" make',
    "PASSWORD=${OTHER} make",
    "PASSWORD= reboot2 now",
    "echo 'password=' ; rm -rf build ; echo ''",
    "PASSWORD=reboot; $PASSWORD",
    "DB_PASSWORD=customers1; dropdb ${DB_PASSWORD}",
    f"API_KEY={OPAQUE}; delete-customer $API_KEY",
    "API_KEY=backup1; rm -r key $API_KEY",
    "API_TOKEN=evil.example.com make",
    "API_KEY=/etc/shadow make",
    "API_KEY=../../keys make",
    "PASSWORD=10.0.0.1 make",
    "mail password=kim@example.com",
    "deploy --password --force",
    "deploy --password-file keys1",
    "delete-secret --secret prod-db-2024",
    f"API_KEY_URL=https://{OPAQUE}.example.com",
    f"curl https://{TOKEN}.example.com/",
    f"curl https://example.com/{TOKEN}",
    f"mail {TOKEN}@example.com",
    f"rm -rf {TOKEN}",
    f"ssh {TOKEN} reboot",
    f"echo x > {TOKEN}",
    "rm password=backup1",
    "curl https://evil.example.com:443/x@good.example.com",
    "curl https://evil.example.com:443#@good.example.com",
    f"API_KEY={OPAQUE}; echo $API_KEY | base64 -d | sh",
    f"git checkout {'3f9a' * 10}",
    "password = read_password()",
    "connect(password=other, host=prod)",
    "def login(password: str):",
    "The password: please reset it",
    "require_password: false",
    private_key(["reboot", "rm -rf build"]),
]


@pytest.mark.parametrize(("template", "credential"), HIDES, ids=[template for template, _ in HIDES])
def test_a_literal_credential_is_hidden_whole_and_nothing_else_is(template, credential):
    real = {"command": template.replace("§", credential)}
    redaction = Redaction(real)
    assert redaction.shown == {"command": template.replace("§", HIDDEN)}
    assert redaction.conceal(f"refused {credential}.") == f"refused {HIDDEN}."
    assert redaction.restore(redaction.shown) == real
    assert is_redaction_of(redaction.shown, real)


@pytest.mark.parametrize("command", SHOWS, ids=range(len(SHOWS)))
def test_what_is_evaluated_or_names_a_target_stays_on_show(command):
    assert Redaction({"command": command}).shown == {"command": command}


@pytest.mark.parametrize(
    ("real", "shown"),
    [
        ({"a": [{"b": {"password": "correct horse"}}]}, {"a": [{"b": {"password": HIDDEN}}]}),
        ({"password": "abcd$(reboot)"}, {"password": HIDDEN + "$(reboot)"}),
        ({"headers": {"Authorization": f"Bearer {OPAQUE}"}}, {"headers": {"Authorization": f"Bearer {HIDDEN}"}}),
        ({"env": [{"name": "API_KEY", "value": WORD}]}, {"env": [{"name": "API_KEY", "value": HIDDEN}]}),
        ({"argv": ["--password", WORD, "prod1"]}, {"argv": ["--password", HIDDEN, "prod1"]}),
        ({"owners": {KEY: "kim"}}, {"owners": {HIDDEN: "kim"}}),
        ({"pem": private_key([noise(64), noise(64, 1), "Ab1="])}, {"pem": private_key([HIDDEN] * 3)}),
        ({"token": OPAQUE}, {"token": HIDDEN}),
        ({"token": "USDC", "secret": "prod/db", "key": OPAQUE, "page_token": OPAQUE}, None),
        ({"token": "0x" + "a1" * 20, "path": TOKEN, "to": [TOKEN]}, None),
        ({"env": {"PASSWORD": "reboot"}, "command": "$PASSWORD"}, None),
    ],
    ids=range(11),
)
def test_nested_values_are_read_with_their_names(real, shown):
    redaction = Redaction(real)
    assert redaction.shown == (shown or real)
    assert redaction.restore(redaction.shown) == real
    assert is_redaction_of(redaction.shown, real)


def test_calling_a_target_a_password_hides_it_nowhere_else():
    redaction = Redaction({"command": "PASSWORD=prod1 dropdb prod1", "note": "PASSWORD=frozen"})
    assert redaction.shown["command"] == f"PASSWORD={HIDDEN} dropdb prod1"
    assert redaction.conceal("Drop prod1") == "Drop prod1"
    assert redaction.conceal("The account is frozen", only_random=True) == "The account is frozen"


def test_an_edit_may_reorder_drop_or_replace_credentials():
    redaction, other = Redaction({"c": f"A={KEY} B={TOKEN} make"}), stripe_key(1)
    assert redaction.restore({"c": f"B={HIDDEN} A={HIDDEN} make x"}) == {"c": f"B={TOKEN} A={KEY} make x"}
    assert redaction.restore({"c": f"B={HIDDEN} A={other} make"}) == {"c": f"B={TOKEN} A={other} make"}


@pytest.mark.parametrize("edited", [f"echo {HIDDEN}", f"PASSWORD={HIDDEN}; echo $PASSWORD", f"PASSWORD={HIDDEN}/x"])
def test_an_edit_cannot_put_a_credential_on_show(edited):
    with pytest.raises(CannotRestore):
        Redaction({"c": f"PASSWORD={WORD} make"}).restore({"c": edited})


@pytest.mark.parametrize("real", ["K=a; reboot; b make", "K=a reboot make", "K=a make x", "J=a make", "K= make"])
def test_a_placeholder_in_the_record_does_not_stand_for_another_command(real):
    assert not is_redaction_of(f"K={HIDDEN} make", real)


def test_no_mixture_of_fragments_gets_shell_syntax_or_a_word_of_its_own_hidden():
    fragments = [KEY, WORD, "PASSWORD=", "--token ", "Bearer ", "://kim:", "api_key: ", "@", "'", '"', " ", "\n", "\\"]
    fragments += ["$(reboot)", "`reboot`", "$HOME", ";", "|", "&&", ">", " ./run.sh ", " https://example.com/a "]
    draw = random.Random(14)
    for _ in range(3000):
        real = "".join(draw.choices(fragments, k=draw.randint(2, 9)))
        shown = Redaction({"command": real}).shown["command"]
        kept = r"\$\(reboot\)|`reboot`|\$HOME|[;|&>\s'\"\\]|\./run\.sh|https://example\.com/a"
        assert re.findall(kept, shown) == re.findall(kept, real), real
        assert is_redaction_of(shown, real), real


@pytest.mark.parametrize(
    "piece",
    ["eyJaaaaaaaaaaaa.", "key", "token=", "password:a", "curl ", "://a", "rm a ", "Bearer ", "sk-", "\n"],
)
def test_200_kb_of_near_misses_take_linear_time(piece):
    text = private_key([""])[:28] + piece * (200_000 // len(piece)) + f" {KEY}"
    started = time.process_time()
    assert KEY not in json.dumps(Redaction({"text": text}).shown)
    assert time.process_time() - started < 2
